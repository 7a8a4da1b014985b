"""The scenarios of `make test-cluster`, which run beside the cluster. Usage: scenarios.py [SCENARIO...]"""

import json
import os
import re
import secrets
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any
from urllib.request import Request, urlopen

import upgrades
from colony import CHART, WORK, Colony
from gitea import Gitea
from sessions import Sessions
from shell import run, until

NODE = os.environ["NODE_IP"]
ROLES = ["test-case-author", "implementer", "code-reviewer", "pr-reviewer"]
# This is a second address of the node. The cluster's name server has port 53 of the first.
FAR = "10.99.0.2"
PROBES = Path(__file__).resolve().parents[1] / "support/network"
ESCAPE = ["python3", "/opt/agent/escape.py"]
COMPONENT = "app.kubernetes.io/component"


def two_repositories_and_three_pools(colony: Colony) -> None:
    colony.values["repos"]["blog"] = {"forge": colony.gitea.create("blog")}
    place = {"physicalLocation": {"artifactLocation": {"uri": "README.md"}}}
    results = [{"ruleId": "rule", "message": {"text": "A finding"}, "locations": [place]}]
    sarif = json.dumps({"version": "2.1.0", "runs": [{"tool": {"driver": {"name": "lint"}}, "results": results}]})
    colony.values["repos"]["blog"]["observers"] = {
        "lint": {"run": f"echo '{sarif}' >lint.sarif", "file": "lint.sarif", "every": "30s"}
    }
    colony.values["pools"] = {"review": {"roles": ROLES[2:], "replicas": 1}, "blog": {"repos": ["blog"], "replicas": 1}}
    colony.values["engine"]["replicas"] = 2
    colony.values["ingress"] = {"host": "atta.example.test"}
    colony.install()
    colony.helm("test", "atta", "--logs")


def tickets_become_pull_requests_across_pools(colony: Colony) -> None:
    colony.gitea.file(colony.repo, "first")
    colony.gitea.file("blog", "post")
    colony.delivered("first")
    colony.delivered("post", "blog")
    [default], [blog], [review] = (colony.pods(f"atta/pool={pool}") for pool in ["default", "blog", "review"])
    for ticket, writer in [("first", default), ("post", blog)]:
        played = [(session.role, session.pod) for session in colony.sessions.of(ticket)]
        assert played == list(zip(ROLES, [writer, writer, review, review])), played


def an_observer_feeds_the_field(colony: Colony) -> None:
    places = until("the observer has passed", lambda: colony.atta("field", repo="blog"))
    assert "README.md" in [place["location"] for place in places]


def agents_scale_up_and_drain_on_the_way_down(colony: Colony) -> None:
    tickets, sessions = ["red", "green", "blue"], colony.sessions
    sessions.hold(ROLES[0])
    for ticket in tickets:
        colony.gitea.file(colony.repo, ticket)
    sessions.wait(1, ROLES[0], *tickets)
    waiting = ("default/stable/agent-default", 2)
    until("two steps wait", lambda: waiting in [(one["name"], one["depth"]) for one in colony.atta("status")["queues"]])
    colony.values["agents"]["replicas"] = 3
    colony.upgrade()
    assert len(set(sessions.wait(3, ROLES[0], *tickets))) == 3
    colony.values["agents"]["replicas"] = 1
    colony.upgrade()
    until("two pods drain", lambda: sum(one["draining"] for one in colony.atta("status")["workers"]) == 2)
    sessions.release()
    for ticket in tickets:
        colony.delivered(ticket)
        assert [session.role for session in sessions.of(ticket)] == ROLES
    until("one pod is left", lambda: len(colony.pods("atta/pool=default")) == 1)


def agents_hold_only_their_own_credentials(colony: Colony) -> None:
    assert not colony.refusals(), colony.refusals()
    visible = {session.visible for session in colony.sessions.of("first")}
    assert visible == {"MODEL_KEY="}, visible
    passwords = colony.passwords()
    for pool, user in [("default", "agents"), ("blog", "agents-blog"), ("review", "agents-review")]:
        env = colony.environment(pool)
        assert {*passwords.values(), colony.gitea.tokens["atta"]} & set(env.values()) == {passwords[user]}
        # tests/accounts/taken.rs tries what such a user can do.
        assert (env["ATTA_NATS_USER"], env["ATTA_NATS_PASSWORD"]) == (user, passwords[user])
    assert len(set(passwords.values())) == len(passwords)
    assert colony.kubectl("exec", colony.pods("atta/pool=default")[0], "--", "ls", "/run/atta/ca") == "ca.crt\n"
    with socket.create_connection((colony.address("atta-broker"), 4222)) as broker:
        assert b'"tls_required":true' in broker.makefile("rb").readline()


def a_run_outlives_every_pod(colony: Colony) -> None:
    colony.sessions.hold("implementer")
    colony.gitea.file(colony.repo, "survivor")
    colony.sessions.wait(1, "implementer", "survivor")
    colony.kubectl("delete", "pods", "--all", "--grace-period=1")
    lost, second = colony.sessions.wait(2, "implementer", "survivor")
    assert lost != second
    colony.sessions.release()
    colony.delivered("survivor")
    assert len(colony.sessions.pods(ROLES[0], "survivor")) == 1


def an_upgrade_lets_a_step_finish(colony: Colony) -> None:
    sessions, kept = colony.sessions, (colony.passwords(), colony.certificate())
    sessions.hold(ROLES[0])
    colony.gitea.file(colony.repo, "upgraded")
    sessions.wait(1, ROLES[0], "upgraded")
    old = set(colony.pods(f"{COMPONENT}=agents"))
    colony.values["image"] = "localhost/colony:2"
    colony.upgrade()
    until("only the busy pod is left", lambda: len(old & set(colony.pods(f"{COMPONENT}=agents"))) == 1)
    until("it drains", lambda: any(one["draining"] and one["host"] in old for one in colony.atta("status")["workers"]))
    sessions.release()
    colony.delivered("upgraded")
    assert [session.pod in old for session in sessions.of("upgraded")] == [True, False, False, False]
    assert (colony.passwords(), colony.certificate()) == kept


def a_broken_canary_is_rolled_back(colony: Colony) -> None:
    sessions = colony.sessions
    canary = {"enabled": True, "percent": 100, "repos": [colony.repo], "config": {"language": "en"}}
    colony.values["canary"] = {**canary, "name": "trial"}
    colony.upgrade("--wait")
    sessions.hold("implementer")
    colony.gitea.file(colony.repo, "tried")
    assert sessions.wait(1, "implementer", "tried") == colony.pods("atta/track=canary,atta/pool=default")
    sessions.release()
    assert colony.delivered("tried")["track"] == "canary"

    # This image has the same name, but no atta in it. The other pools' canary pods are healthy.
    colony.values["canary"] |= {"images": {"default": "localhost/nats:1"}}
    colony.upgrade()
    colony.gitea.file(colony.repo, "stranded")
    colony.delivered("stranded")
    assert {session.pod for session in sessions.of("stranded")} <= set(colony.pods("atta/track=stable"))
    status = colony.atta("canary", "status")
    last = status["decisions"][-1]
    assert (status["state"], last["by"]) == ("rolled_back", "warden"), status
    assert "default/canary" in last["reason"], status
    colony.upgrade()
    assert colony.atta("canary", "status")["decisions"] == status["decisions"]
    colony.values["canary"] = {}
    colony.upgrade()


def the_console_signs_the_operator_in(colony: Colony) -> None:
    link = colony.atta("console")
    assert link["url"].startswith("https://atta.example.test/")
    headers = {"Host": "atta.example.test", "Authorization": f"Bearer {link['token']}"}
    url = f"http://{colony.address('atta-edge')}:8080/api/v1/runs?repo={colony.repo}"
    with urlopen(Request(url, headers=headers), timeout=30) as reply:
        assert b"survivor" in reply.read()
    assert not colony.refusals(), colony.refusals()


def helm_test_misses_a_pool(colony: Colony) -> None:
    colony.kubectl("scale", "deployment/atta-agents-review", "--replicas=0")
    until("the pool has gone", lambda: not colony.pods("atta/pool=review"))
    try:
        colony.helm("test", "atta")
    except RuntimeError:
        assert "no worker serves the pool review" in colony.kubectl("logs", "atta-test")
    else:
        raise AssertionError("helm test passed")


def the_released_chart_needs_a_repository_a_token_and_a_key(colony: Colony) -> None:
    run("sh", str(CHART / "../../scripts/chart.sh"), "localhost/release:1", "1.0.0", str(WORK))
    colony.chart = WORK / "atta-1.0.0.tgz"
    colony.gitea.commit(colony.repo, "atta.toml", '[checks]\ntest = "cat tests/*.sh | sh -e"\n')
    colony.values = {key: colony.values[key] for key in ["repos", "edge"]}
    colony.values["agents"] = {"secrets": {"ANTHROPIC_API_KEY": "no-model-takes-this"}}
    # The chart's defaults include a claim for backups.
    colony.volume("backups")
    colony.install()
    colony.kubectl("wait", "--for=condition=complete", "job/atta-first-backup", "--timeout=3m")
    colony.helm("test", "atta", "--logs")
    colony.kubectl("exec", "deployment/atta-agents", "--", "sh", "-c", "command -v claude")


def three_brokers_with_existing_passwords_turn_to_tls(colony: Colony) -> None:
    keys = ["engine", "agents", "field", "edge", "operator", "route", "console"]
    colony.kubectl(
        "create", "secret", "generic", "own", *(f"--from-literal={key}={secrets.token_hex()}" for key in keys)
    )
    colony.values["existingPasswords"] = "own"
    colony.values["pools"] = {"review": {"roles": ROLES[2:], "replicas": 1}}
    colony.values["broker"] = {"replicas": 3, "tls": {"enabled": False}}
    colony.values["drainSeconds"] = 5
    colony.install()
    password = colony.environment("review")["ATTA_NATS_PASSWORD"]
    assert password not in colony.passwords().values()
    colony.values["broker"] = {"replicas": 3}
    colony.upgrade("--wait")
    colony.sign_in()
    assert colony.secret("atta-kept-agents-review") == {"agents-review": password}
    until("the old pods have gone", lambda: len(colony.pods(f"{COMPONENT} notin (broker)")) == 5)

    def routes() -> list[Any]:
        address = colony.kubectl("get", "pod", "atta-broker-0", "--output=jsonpath={.status.podIP}")
        with urlopen(f"http://{address}:8222/varz", timeout=30) as reply:
            state = json.load(reply)
        return [state["cluster"]] if state["remotes"] == 2 else []

    [cluster] = until("the servers have found each other", routes)
    assert cluster["tls_required"] and cluster["tls_verify"], cluster


def a_run_outlives_one_of_three_brokers(colony: Colony) -> None:
    colony.sessions.hold("implementer")
    colony.gitea.file(colony.repo, "replicated")
    colony.sessions.wait(1, "implementer", "replicated")
    colony.kubectl("scale", "statefulset/atta-broker", "--replicas=2")
    until("a broker has gone", lambda: len(colony.pods(f"{COMPONENT}=broker")) == 2)
    colony.sessions.release()
    colony.delivered("replicated")


def a_broker_of_ones_own_with_certificates(colony: Colony) -> None:
    users = ["engine", "agents", "field", "edge", "operator"]
    ca = issue("ca")
    server = issue("server", f"IP:{NODE}")
    settings = WORK / "nats.conf"
    settings.write_text(
        f'jetstream {{store_dir: "{WORK}"}}\n'
        f'tls {{cert_file: "{server}.crt", key_file: "{server}.key", ca_file: "{ca}.crt", verify_and_map: true}}\n'
        + re.sub(r"password: \$\w+", "", (CHART / "files/users.conf").read_text())
    )
    subprocess.Popen(["nats-server", f"--addr={NODE}", f"--config={settings}", f"--log={WORK}/nats.log"])
    for user in users:
        own = issue(user, f"DNS:{user}")
        colony.kubectl("create", "secret", "tls", user, f"--cert={own}.crt", f"--key={own}.key")
    colony.kubectl("create", "secret", "generic", "ca", f"--from-file={ca}.crt")
    url = f"tls://{NODE}:4222"
    names = {user: user for user in users}
    colony.values["externalBroker"] = {"url": url, "auth": "certificate", "caSecret": "ca", "secrets": names}
    colony.operator = {
        "ATTA_NATS_URL": url,
        "ATTA_NATS_CA": f"{ca}.crt",
        "ATTA_NATS_CERT": f"{WORK}/operator.crt",
        "ATTA_NATS_KEY": f"{WORK}/operator.key",
    }
    colony.install()
    assert not colony.pods(f"{COMPONENT}=broker")
    colony.gitea.file(colony.repo, "outside")
    colony.delivered("outside")
    assert {session.visible for session in colony.sessions.of("outside")} == {"MODEL_KEY="}


def no_way_leads_out_of_a_restricted_pod(colony: Colony) -> None:
    """The probes aim at one listener in the pod, outside the sandbox, and at one on the test's node."""
    folder, listeners = colony.share("probe"), ["/probe/near", "/probe/far"]
    (folder / "out").mkdir()
    (folder / "out").chmod(0o777)
    probes = f"{' '.join([*ESCAPE, 'try', *listeners])} >/probe/out/ways 2>&1"
    servers = "python3 /opt/agent/servers.py >/probe/out/broken 2>&1 || echo failed >>/probe/out/broken"
    script = f'[ "$ATTA_ROLE" != implementer ] || {{ {probes}; {servers}; }}; exec "$@"'
    colony.values["config"]["agents"]["default"]["command"] = ["sh", "-c", script, "sh", *colony.sessions.command]
    colony.values["config"]["sandbox"] |= {"read": ["/probe"], "write": ["/probe/out"]}
    colony.values["agents"]["resources"]["requests"]["cpu"] = "500m"
    colony.install()
    [pod] = colony.pods("atta/pool=default")
    address = colony.kubectl("get", "pod", pod, "--output=jsonpath={.status.podIP}")
    run("ip", "address", "add", f"{FAR}/32", "dev", "node")
    far = ["python3", str(PROBES / "escape.py"), "listen", str(folder / "far"), FAR, "--", address]
    near = ["kubectl", f"--namespace={colony.namespace}", "exec", pod, "--", *ESCAPE, "listen", listeners[0]]
    running = [subprocess.Popen(command) for command in [near, far]]
    until("both listen", lambda: len(list(folder.glob("*/targets"))) == 2)
    colony.kubectl("exec", pod, "--", *ESCAPE, "control", *listeners)
    colony.gitea.file(colony.repo, "hostile")
    refusals = colony.atta("show", colony.delivered("hostile")["id"])["refusals"]
    for listener in running:
        listener.kill()
    ways, broken = ((folder / "out" / name).read_text() for name in ["ways", "broken"])
    assert re.fullmatch(r"tried \d+ ways\n", ways) and not broken, ways + broken
    assert {FAR, "127.0.0.1", "query.test"} <= {refusal["host"] for refusal in refusals}, refusals


def issue(name: str, subject: str = "") -> Path:
    """Writes NAME.crt and NAME.key. The one without a subject signs the others."""
    stem, signed = WORK / name, []
    if subject:
        signed = [f"-CA={WORK}/ca.crt", f"-CAkey={WORK}/ca.key"]
        signed += [f"-addext=subjectAltName={subject}", "-addext=basicConstraints=CA:FALSE"]
    files = [f"-keyout={stem}.key", f"-out={stem}.crt"]
    run("openssl", "req", "-x509", "-newkey=ed25519", "-noenc", f"-subj=/CN={name}", *files, *signed)
    return stem


# Each scenario has its own Helm release, and its parts build on each other.
SCENARIOS: dict[str, list[Callable[[Colony], None]]] = {
    "shop": [
        two_repositories_and_three_pools,
        tickets_become_pull_requests_across_pools,
        an_observer_feeds_the_field,
        agents_scale_up_and_drain_on_the_way_down,
        agents_hold_only_their_own_credentials,
        a_run_outlives_every_pod,
        an_upgrade_lets_a_step_finish,
        a_broken_canary_is_rolled_back,
        the_console_signs_the_operator_in,
        helm_test_misses_a_pool,
    ],
    "replicated": [three_brokers_with_existing_passwords_turn_to_tls, a_run_outlives_one_of_three_brokers],
    "minimal": [the_released_chart_needs_a_repository_a_token_and_a_key],
    "hostile": [no_way_leads_out_of_a_restricted_pod],
    "external": [a_broker_of_ones_own_with_certificates],
    "rollback": [upgrades.a_version_that_does_not_become_healthy_is_rolled_back],
    "upgrade": [upgrades.the_oldest_version_finishes_one_step_and_hands_back_another],
}


def play(name: str, gitea: Gitea) -> None:
    colony = Colony(name, gitea, Sessions(NODE))
    for part in SCENARIOS[name]:
        began, title = time.monotonic(), part.__name__.replace("_", " ")
        try:
            part(colony)
        except Exception:
            print(f"FAILED: {title}", flush=True)
            colony.show()
            # The other scenarios need the node's processors.
            colony.kubectl("delete", "namespace", name, "--wait=false")
            raise
        print(f"ok: {title} ({time.monotonic() - began:.0f}s)", flush=True)
    colony.helm("uninstall", "atta")


def main() -> None:
    # Otherwise Ctrl-C would wait for the threads.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    run("ctr", "--namespace=k8s.io", "images", "tag", "localhost/colony:1", "localhost/colony:2")
    [broker] = re.findall(r"image: (nats:.*)", (CHART / "values.yaml").read_text())
    run("ctr", "--namespace=k8s.io", "images", "tag", "localhost/nats:1", f"docker.io/library/{broker}")
    gitea = Gitea(WORK / "gitea", NODE)
    names = sys.argv[1:] or [name for name in SCENARIOS if name != "upgrade"]
    # The short scenarios run while the long one waits.
    with ThreadPoolExecutor(2) as threads:
        list(threads.map(lambda name: play(name, gitea), names))


if __name__ == "__main__":
    main()
