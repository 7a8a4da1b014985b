"""One release of the chart, in a namespace of its own."""

import json
import os
import subprocess
from base64 import b64decode
from pathlib import Path
from typing import Any

from gitea import Gitea
from sessions import Sessions
from shell import run, until

CHART = Path(__file__).resolve().parents[2] / "helm/atta"
WORK = Path(os.environ["WORK"])


class Colony:
    def __init__(self, namespace: str, gitea: Gitea, sessions: Sessions) -> None:
        self.namespace, self.gitea, self.sessions = namespace, gitea, sessions
        self.repo, self.chart = namespace, CHART
        # These variables tell the CLI how to reach the broker.
        self.operator: dict[str, str] = {}
        self.values: dict[str, Any] = {
            "image": "localhost/colony:1",
            "repos": {self.repo: {"forge": gitea.create(self.repo)}},
            "config": {
                "agents": {"default": {"command": sessions.command, "env": ["MODEL_KEY"]}},
                "sandbox": {"hosts": [":".join(sessions.command[-2:])]},
                "checks": {"test": "cat tests/*.sh | sh -e"},
                "tracker": {"every": "2s", "poll": "5s", "parallel": 3},
                "canary": {"grace": "20s", "max_percent": 100},
            },
            "engine": {"replicas": 1},
            "edge": {"secrets": {"GITEA_TOKEN": gitea.tokens["atta"]}},
            "agents": {
                "replicas": 1,
                "slots": 1,
                "secrets": {"MODEL_KEY": "no-model-takes-this"},
                "resources": {"requests": {"cpu": "10m", "memory": "64Mi"}},
            },
        }
        run("kubectl", "create", "namespace", namespace)
        run("kubectl", "label", "namespace", namespace, "pod-security.kubernetes.io/enforce=restricted")

    def kubectl(self, *arguments: str, text: str = "") -> str:
        return run("kubectl", f"--namespace={self.namespace}", *arguments, text=text)

    def helm(self, *arguments: str, text: str = "") -> str:
        return run("helm", f"--namespace={self.namespace}", *arguments, text=text)

    def atta(self, *arguments: str, repo: str = "") -> Any:
        env = {"PATH": os.defpath, "HOME": str(WORK), "ATTA_NATS_USER": "operator", **self.operator}
        return json.loads(run(os.environ["ATTA"], "--repo", repo or self.repo, *arguments, "--json", env=env))

    def create(self, kind: str, name: str, spec: dict[str, Any]) -> None:
        manifest = {"apiVersion": "v1", "kind": kind, "metadata": {"name": name}, "spec": spec}
        self.kubectl("create", "--filename=-", text=json.dumps(manifest))

    def volume(self, name: str, storage_class: str = "") -> Path:
        """Makes a volume, since the cluster has no provisioner, and gives its folder on the node."""
        folder = WORK / f"{self.namespace}-{name}"
        folder.mkdir()
        folder.chmod(0o777)
        spec = {"capacity": {"storage": "20Gi"}, "accessModes": ["ReadWriteOnce"], "hostPath": {"path": str(folder)}}
        self.create("PersistentVolume", folder.name, {**spec, "storageClassName": storage_class})
        return folder

    def share(self, name: str) -> Path:
        """Gives a folder on the node that the agents' pods will have at /NAME."""
        folder, needs = self.volume(name, name), {"requests": {"storage": "1Gi"}}
        claim = {"storageClassName": name, "accessModes": ["ReadWriteOnce"], "resources": needs}
        self.create("PersistentVolumeClaim", name, claim)
        self.values["agents"]["pod"] = {"volumes": [{"name": name, "persistentVolumeClaim": {"claimName": name}}]}
        self.values["agents"]["volumeMounts"] = [{"name": name, "mountPath": f"/{name}"}]
        return folder

    def install(self) -> None:
        for number in range(self.values.get("broker", {}).get("replicas", 1)):
            self.volume(str(number))
        self.upgrade("--install", "--wait")
        if not self.operator:
            with open("/run/hosts", "a") as hosts:
                hosts.write(f"{self.address('atta-broker')} atta-broker.{self.namespace}\n")
            self.sign_in()

    def sign_in(self) -> None:
        """Lets the CLI use the chart's own broker, as the chart's notes say."""
        self.operator = {
            "ATTA_NATS_URL": f"nats://atta-broker.{self.namespace}:4222",
            "ATTA_NATS_PASSWORD": self.passwords()["operator"],
        }
        if "ATTA_NATS_CA" in self.kubectl("get", "deployment/atta-engine", "--output=json"):
            authority = WORK / f"{self.namespace}-ca.crt"
            authority.write_text(self.certificate()["ca.crt"])
            self.operator["ATTA_NATS_CA"] = str(authority)

    def upgrade(self, *flags: str) -> None:
        # The cluster has no provisioner, so a claim for backups would take a broker's volume. Older charts have none.
        if (self.chart / "templates/backup.yaml").exists():
            flags = (*flags, "--set=backup.enabled=false")
        self.helm(
            "upgrade", "atta", str(self.chart), "--values=-", "--timeout=3m", *flags, text=json.dumps(self.values)
        )

    def address(self, service: str) -> str:
        return self.kubectl("get", "service", service, "--output=jsonpath={.spec.clusterIP}")

    def secret(self, name: str) -> dict[str, str]:
        data = json.loads(self.kubectl("get", "secret", name, "--output=json"))["data"]
        return {key: b64decode(value).decode() for key, value in data.items()}

    def passwords(self) -> dict[str, str]:
        return self.secret(self.values.get("existingPasswords", "atta-passwords"))

    def certificate(self) -> dict[str, str]:
        return self.secret("atta-kept-broker-tls" if "existingPasswords" in self.values else "atta-broker-tls")

    def environment(self, pool: str) -> dict[str, str]:
        lines = self.kubectl("exec", self.pods(f"atta/pool={pool}")[0], "--", "env").splitlines()
        return dict(line.split("=", 1) for line in lines)

    def pods(self, selector: str) -> list[str]:
        return self.kubectl("get", "pods", f"--selector={selector}", "--output=jsonpath={..metadata.name}").split()

    def delivered(self, ticket: str, repo: str = "") -> Any:
        """Waits for the ticket's only run, and checks that it has made one pull request."""

        def ended() -> list[Any]:
            runs = self.atta("ls", repo=repo)
            return [one for one in runs if one["title"] == ticket and one["state"] != "running"]

        [found] = until(f"the run for {ticket} has ended", ended)
        assert found["state"] == "done", found
        changes = self.gitea.changes(repo or self.repo, ticket)
        assert changes == [sorted([f"{ticket}.txt", f"tests/test_{ticket}.sh"])], changes
        return found

    def refusals(self) -> list[str]:
        """Gives what the broker has refused since it started. A worker's retries can hide a missing permission."""
        log = self.kubectl("logs", "--selector=app.kubernetes.io/component=broker", "--tail=-1")
        return [line for line in log.splitlines() if "Violation" in line]

    def show(self) -> None:
        for command in [
            "logs --selector=app.kubernetes.io/name=atta,app.kubernetes.io/component!=broker --prefix --tail=3 --ignore-errors",
            "get pods,endpointslices",
            "logs --selector=app.kubernetes.io/component=broker --prefix --tail=40 --ignore-errors",
            "events --types=Warning",
        ]:
            subprocess.run(["kubectl", f"--namespace={self.namespace}", *command.split()], check=False)
