"""Checks the chart without a cluster. scripts/lint-deploy.sh runs this file."""

import re
import subprocess
import tomllib
from pathlib import Path
from typing import Any

import kubernetes_validate  # type: ignore[import-untyped]
import pytest
import yaml
from cloudcoil.models.keda.v1alpha1 import ScaledObject
from cloudcoil.models.prometheus_operator.v1 import PrometheusRule, ServiceMonitor

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[2]
CHART = ROOT / "helm/atta"
CUSTOM: dict[str, Any] = {kind.__name__: kind for kind in [ScaledObject, PrometheusRule, ServiceMonitor]}


def template(values: str, *flags: str) -> subprocess.CompletedProcess[str]:
    files = [f"--values={HERE}/values/{name}.yaml" for name in ["minimal", values]]
    command = ["helm", "template", "atta", str(CHART), "--namespace=work", *files, *flags]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def render(values: str, *flags: str) -> dict[str, Any]:
    done = template(values, *flags)
    assert done.returncode == 0, done.stderr
    objects = [one for one in yaml.safe_load_all(done.stdout) if one]
    named = {f"{one['kind']}/{one['metadata']['name']}": one for one in objects}
    assert len(named) == len(objects)
    return named


@pytest.mark.parametrize("values", sorted(file.stem for file in HERE.glob("values/*")))
def test_every_object_fits_its_schema(values: str) -> None:
    for one in render(values).values():
        if model := CUSTOM.get(one["kind"]):
            # A model drops the keys that it does not know.
            read = model.model_validate(one).model_dump(mode="json", by_alias=True, exclude_unset=True)
            assert read["spec"] == one["spec"]
        else:
            kubernetes_validate.validate(one, "1.34", strict=True)


def test_pools_reach_the_configuration() -> None:
    config = tomllib.loads(render("everything")["ConfigMap/atta"]["data"]["atta.toml"])
    blog, shop = config["repos"]
    assert repr(config["limits"]) == "{'day_steps': 1000000, 'run_usd': 2.5}"
    assert (blog["pool"], shop.get("pool")) == ("node", None)
    assert shop["roles"] == {"critic": {"model": "opus", "pool": "review"}, "editor": {"pool": "review"}}
    assert blog["roles"] == {
        "artist": {"instructions": 'Say "日本語" <b>,\nand a \\.'},
        "critic": {"pool": "review"},
        "editor": {"pool": "a-blog-editor"},
    }


def test_a_canary_keeps_the_settings_that_it_does_not_name() -> None:
    flags = ["--set=canary.config.roles.critic.effort=high", "--set=config.sandbox.enabled=true"]
    flags += ["--set=canary.config.sandbox.enabled=false"]
    assert tomllib.loads(render("everything", *flags)["ConfigMap/atta"]["data"]["canary-shop.toml"]) == {
        "language": "ja",
        "roles": {"critic": {"model": "opus", "effort": "high", "pool": "review"}, "editor": {"pool": "review"}},
        "sandbox": {"enabled": False},
    }


def test_a_pool_with_a_secret_of_its_own_gets_no_other() -> None:
    pool = render("everything", "--set=agents.existingSecret=shared")["Deployment/atta-agents-node"]
    assert pool["spec"]["template"]["spec"]["containers"][0]["envFrom"] == [{"secretRef": {"name": "atta-agents-node"}}]


def test_each_deployment_has_only_its_own_secrets() -> None:
    objects, found = render("everything"), {}
    for name, one in objects.items():
        if one["kind"] == "Deployment":
            [container] = one["spec"]["template"]["spec"]["containers"]
            secrets = [source["secretRef"]["name"] for source in container.get("envFrom", [])]
            keys = [key for secret in secrets for key in objects.get(f"Secret/{secret}", {"data": [secret]})["data"]]
            keys += [env["valueFrom"]["secretKeyRef"]["key"] for env in container["env"] if "valueFrom" in env]
            found[re.sub("^Deployment/atta-|-[0-9a-f]{6}$", "", name)] = keys
    pools = {
        "": ["ANTHROPIC_API_KEY"],
        "-a-blog-editor": ["ANTHROPIC_API_KEY"],
        "-node": ["OPENAI_API_KEY"],
        "-review": [],
    }
    assert found == {
        "engine": ["engine"],
        "field": ["sentry", "field"],
        "edge": ["GITHUB_TOKEN", "edge", "console"],
        **{track + pool: [*keys, f"agents{pool}"] for track in ["agents", "canary"] for pool, keys in pools.items()},
    }


def test_with_existing_passwords_only_a_hook_differs_between_renderings() -> None:
    first, second = (render("everything", "--set=existingPasswords=own") for _ in range(2))
    assert [name for name in first if first[name] != second[name]] == ["Secret/atta-kept"]
    env = first["Deployment/atta-agents-node"]["spec"]["template"]["spec"]["containers"][0]["env"]
    [source] = [one["valueFrom"]["secretKeyRef"] for one in env if "valueFrom" in one]
    assert source == {"name": "atta-kept-agents-node", "key": "agents-node"}
    assert {source["name"], "atta-kept-broker-tls"} <= set(first["Secret/atta-kept"]["data"])


def test_only_the_broker_gets_the_key_of_a_certificate() -> None:
    objects = render("minimal", "--set=existingPasswords=own,broker.tls.existingSecret=mine")
    assert "Job/atta-kept" not in objects and "Secret/atta-broker-tls" not in objects
    for name, items in [("StatefulSet/atta-broker", None), ("Deployment/atta-agents", ["ca.crt"])]:
        [secret] = [one["secret"] for one in objects[name]["spec"]["template"]["spec"]["volumes"] if "secret" in one]
        assert (secret["secretName"], [item["key"] for item in secret.get("items", [])] or None) == ("mine", items)


def test_a_pool_on_an_external_broker_uses_its_own_secret_if_it_has_one() -> None:
    pools = "--set=pools.a.roles={critic},pools.b.roles={editor},externalBroker.secrets.agents-a=own"
    objects = render("password", pools)
    for pool, user, secret in [("a", "agents-a", "own"), ("b", "agents", "b")]:
        env = objects[f"Deployment/atta-agents-{pool}"]["spec"]["template"]["spec"]["containers"][0]["env"]
        assert {"name": "ATTA_NATS_USER", "value": user} in env
        assert [one["valueFrom"]["secretKeyRef"]["name"] for one in env if "valueFrom" in one] == [secret]


@pytest.mark.parametrize(
    ("setting", "complaint"),
    [
        ("image=", "set `image`"),
        ("agents.replica=1", "replica"),
        ("broker.replicas=2", "replicas"),
        ("repos.blog.base=main", "forge"),
        ("pools.idle.slots=1", "repos"),
        ("pools.a.repos={shpo}", "shpo is not in `repos`"),
        ("pools.a.repos={shop},pools.b.repos={shop}", "both claim shop"),
        ("canary.images.nowhere=x", "no pool"),
        ("agents.maxReplicas=1", "maxReplicas"),
        ("agents.maxReplicas=4", "prometheusUrl"),
        ("externalBroker.secrets.agents-nowhere=x", "nothing under `pools`"),
        ("externalBroker.url=nats://broker", "operator"),
    ],
)
def test_a_mistake_is_refused(setting: str, complaint: str) -> None:
    done = template("minimal", f"--set={setting}")
    assert done.returncode and complaint in done.stderr, done.stderr


def test_each_alert_has_a_runbook_entry_and_links_to_it() -> None:
    [group] = render("everything", "--set=monitoring.runbookUrl=https://x.test/r")["PrometheusRule/atta"]["spec"][
        "groups"
    ]
    alerts = [rule["alert"] for rule in group["rules"]]
    assert alerts == re.findall("^## (.*)", (ROOT / "docs/runbook.md").read_text(), re.MULTILINE)
    for rule in group["rules"]:
        assert not re.search(r'atta_\w+\b(?!\{job="atta-metrics",namespace="work")', rule["expr"]), rule
        assert rule["annotations"]["runbook_url"] == f"https://x.test/r#{rule['alert'].lower()}"


def test_backups_go_to_a_claim_that_outlasts_the_release() -> None:
    def job(objects: dict[str, Any], name: str) -> tuple[list[str], str]:
        pod = objects[f"CronJob/atta-{name}"]["spec"]["jobTemplate"]["spec"]["template"]["spec"]
        [claim] = [volume["persistentVolumeClaim"] for volume in pod["volumes"] if volume["name"] == "backups"]
        return pod["containers"][0]["args"], claim["claimName"]

    own, given = render("minimal"), render("minimal", "--set=backup.existingClaim=mine,backup.keep=2")
    assert job(own, "backup") == (["take", "/backups", "7"], "atta-backups")
    assert job(given, "backup") == (["take", "/backups", "2"], "mine")
    assert job(given, "restore") == (["restore", "/backups"], "mine") and own["CronJob/atta-restore"]["spec"]["suspend"]
    assert own["PersistentVolumeClaim/atta-backups"]["metadata"]["annotations"] == {"helm.sh/resource-policy": "keep"}
    assert "backup.sh" in own["ConfigMap/atta"]["data"] and "PersistentVolumeClaim/atta-backups" not in given
    assert not [name for name in render("minimal", "--set=backup.enabled=false") if "backup" in name]


def test_dashboards_and_alerts_use_documented_metrics() -> None:
    known = re.findall(r"`(\w+)`", (ROOT / "docs/telemetry.md").read_text())
    for file in [*CHART.glob("dashboards/*.json"), CHART / "files/alerts.yaml"]:
        assert set(re.findall(r"atta_(\w+?)(?:_bucket|_sum|_count)?\b", file.read_text())) <= set(known), file


def test_the_chart_has_the_version_of_atta() -> None:
    chart = yaml.safe_load((CHART / "Chart.yaml").read_text())
    cargo = tomllib.loads((ROOT / "Cargo.toml").read_text())
    assert chart["version"] == chart["appVersion"] == cargo["workspace"]["package"]["version"]
