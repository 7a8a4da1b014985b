"""The scenarios in which the colony's version changes."""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from colony import CHART, Colony
from shell import until


def the_oldest_version_finishes_one_step_and_hands_back_another(colony: Colony) -> None:
    folder, values, tickets = colony.share("steps"), colony.values, ["quick", "slow"]

    def sessions(ticket: str) -> list[list[str]]:
        """Gives the role, the pod and the draft that each session has found."""
        lines = [line.split() for line in (folder / "sessions").read_text().splitlines()]
        return [line[1:] for line in lines if line[0] == ticket]

    values["config"]["agents"]["default"]["command"] = [*colony.sessions.command[:2], "/steps"]
    values["config"]["sandbox"] = {"write": ["/steps"]}
    values["agents"]["slots"] = 2
    values |= {"image": "localhost/oldest:1", "drainSeconds": 15}
    colony.chart = Path(os.environ["ATTA_OLDEST"]).parent / "helm/atta"
    colony.install()
    [old], passwords = colony.pods("atta/pool=default"), colony.passwords()
    for ticket in tickets:
        colony.gitea.file(colony.repo, ticket)
    until("both implementers work", lambda: all(len(sessions(ticket)) == 2 for ticket in tickets))

    colony.chart, values["image"] = CHART, "localhost/colony:1"
    with ThreadPoolExecutor() as threads:
        upgrade = threads.submit(colony.upgrade, "--wait")
        until("the colony is paused", lambda: "paused" in [stop["reason"] for stop in colony.atta("status")["stops"]])
        (folder / "quick").touch()
        upgrade.result()
    colony.sign_in()
    assert "ATTA_NATS_CA" in colony.operator and colony.passwords() == passwords
    for ticket in tickets:
        run = colony.atta("show", colony.delivered(ticket)["id"])
        assert "lost" not in json.dumps([step["failures"] for step in run["steps"]]), run
    [new] = colony.pods("atta/pool=default")
    before, after = [["test-case-author", old], ["implementer", old]], ["code-reviewer", "pr-reviewer"]
    assert sessions("quick") == [*before, *([role, new, "quick"] for role in after)], sessions("quick")
    resumed = ["implementer", new, "draft"]
    assert sessions("slow") == [*before, resumed, *([role, new, "slow"] for role in after)], sessions("slow")
    colony.helm("test", "atta", "--logs")


def a_version_that_does_not_become_healthy_is_rolled_back(colony: Colony) -> None:
    def running() -> list[object]:
        found = json.loads(colony.kubectl("get", "deployments", "--output=json"))["items"]
        settings = colony.kubectl("get", "configmap", "atta", "--output=jsonpath={.data.atta\\.toml}")
        return [settings, *(one["spec"]["template"] for one in found)]

    def verdict(revision: int) -> str:
        job = f"job/atta-rollback-{revision}"
        until("the job has ended", lambda: colony.kubectl("get", job, "--output=jsonpath={.status.conditions}"))
        return colony.kubectl("logs", job)

    colony.values |= {"rollback": {"seconds": 10, "steadySeconds": 4}, "drainSeconds": 5}
    colony.install()
    good, before, pods = colony.values, running(), colony.pods("atta/track=stable")
    # This image has no atta, so the job cannot use it either.
    colony.values = good | {"image": "localhost/nats:1", "env": {"NEW": "1"}, "drainSeconds": 6}
    try:
        colony.upgrade("--wait", "--wait-for-jobs")
    except RuntimeError as error:
        assert "atta-rollback-2" in str(error), error
    else:
        raise AssertionError("the upgrade passed")
    assert "not healthy: atta-edge atta-engine atta-field" in verdict(2), verdict(2)
    assert running() == before
    until("only the old pods are left", lambda: colony.pods("atta/track=stable") == pods)

    colony.values = good | {"image": "localhost/colony:2", "rollback": {"steadySeconds": 4}}
    colony.upgrade("--wait", "--wait-for-jobs")
    assert verdict(3) == "the new version is healthy\n" and running() != before
    colony.gitea.file(colony.repo, "mended")
    colony.delivered("mended")
