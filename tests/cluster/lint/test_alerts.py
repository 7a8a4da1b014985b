"""Plays each alert's fault and its remedy to `promtool`, as series with one sample a minute."""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest
import yaml

RULES = Path(__file__).resolve().parents[3] / "helm/atta/files/alerts.yaml"
[GROUP] = yaml.safe_load(RULES.read_text())["groups"]
SEVERITIES = {rule["alert"]: rule["labels"]["severity"] for rule in GROUP["rules"]}
ENGINE = 'workers{group="engine",track="stable"}'


@dataclass
class Case:
    alert: str
    series: dict[str, str]
    # The minutes at which it is still silent, fires, and has cleared.
    minutes: tuple[int, int, int]
    labels: dict[str, str]
    summary: str


def stop(scope: str, reason: str, repo: str = "", minutes: int = 40) -> dict[str, str]:
    """Two engines report a stop from the tenth minute on. An agent's rate limit is no fault."""
    labels = f'scope="{scope}",reason="{reason}",repo="{repo}"'
    series = {f'stops{{pod="{pod}",{labels}}}': f"0x9 1x{minutes} 0x9" for pod in "ab"}
    return series | {'stops{scope="agent",reason="rate_limit"}': "1x400"}


SHOP = {"repo": "shop"}
CASES = [
    Case(
        "AttaEngineDown",
        {ENGINE: "1x9 stale _x9 1x9"},
        (14, 15, 21),
        {},
        "No engine is working, so no run makes progress.",
    ),
    Case(
        "AttaBrokerAway",
        {f'broker_connected{{pod="{pod}"}}': "1 0 1 0x9 1x9" for pod in "ab"} | {"broker_connected{}": "1x30"},
        (4, 5, 14),
        {},
        "2 workers cannot reach the broker.",
    ),
    Case(
        "AttaStateLost",
        {"state_lost{}": "0x9 1x9 0x9"},
        (10, 11, 21),
        {},
        "The broker has lost its state, so atta holds all its work.",
    ),
    Case(
        "AttaBackupOld",
        {"last_backup_timestamp_seconds{}": "0x1699 102000x9"},
        (1619, 1625, 1701),
        {},
        "The colony has no recent backup.",
    ),
    Case(
        "AttaBrokerStorage",
        {f'broker_bytes{{pod="{pod}",stream="ATTA_LOGS"}}': f"{10 << 30}x40" for pod in "ab"}
        | {'broker_bytes{pod="a",stream="OBJ_atta_blobs"}': f"4000000000x9 {5 << 30}x20 1000x9"},
        (24, 25, 32),
        {},
        "The broker's streams take 75% of its volume.",
    ),
    Case(
        "AttaGroupDown",
        {
            ENGINE: "1x40",
            'workers{group="field",track="stable"}': "1x40",
            'workers{group="edge",track="stable"}': "1x9 0x10 1x9",
            'workers{group="edge",track="canary"}': "1x40",
        },
        (14, 15, 22),
        {"group": "edge"},
        "No worker runs the group edge.",
    ),
    Case(
        "AttaQueueUnserved",
        {'queues_unserved{repo="shop"}': "0x9 1x10 0x9", 'queues_unserved{repo=""}': "0x40"},
        (14, 15, 22),
        SHOP,
        "Steps of shop wait in a queue that has no worker.",
    ),
    Case(
        "AttaBacklog",
        {f'queue_depth{{pod="{pod}",pool="p",track="stable",lane="checks"}}': "20x9 21x40 3x9" for pod in "ab"},
        (39, 40, 52),
        {"pool": "p", "track": "stable", "lane": "checks"},
        "21 messages wait in the lane checks.",
    ),
    Case(
        "AttaCredentialRefused",
        stop("agent", "credential"),
        (14, 15, 52),
        {},
        "A model provider rejects an agent's credential.",
    ),
    Case(
        "AttaAccessRefused",
        stop("repository", "access", "shop"),
        (14, 15, 52),
        SHOP,
        "The forge or the tracker of shop refuses atta's credential.",
    ),
    Case(
        "AttaStoppedItself",
        stop("repository", "failures", "shop"),
        (14, 15, 52),
        SHOP | {"reason": "failures"},
        "atta has stopped itself in shop: failures.",
    ),
    Case("AttaPaused", stop("colony", "paused", minutes=90), (69, 70, 102), {}, "The whole colony is paused."),
    Case("AttaPaused", stop("repository", "paused", "shop", 90), (69, 70, 102), SHOP, "shop is paused."),
    Case(
        "AttaPullRequestsPileUp",
        stop("repository", "open_pull_requests", "shop", 300),
        (249, 250, 312),
        SHOP,
        "atta starts no work in shop, because too many of its pull requests are open.",
    ),
    Case(
        "AttaBudgetNearlySpent",
        {'day_spent_usd{repo="shop"}': "80x9 90x20", 'day_limit_usd{repo="shop"}': "100x19 200x9"},
        (14, 15, 21),
        SHOP,
        "shop has spent 90% of the day's budget.",
    ),
    Case(
        "AttaStepsLost",
        {'steps_lost_total{repo="shop"}': "0x29 2x4 4x40"},
        (34, 35, 70),
        SHOP,
        "Workers keep dying in the middle of steps of shop.",
    ),
    # One burst of restarts, however many, is no alert.
    Case(
        "AttaActorRestarting",
        {
            'actor_restarts_total{actor="keeper"}': "0+1x30 30x20",
            'actor_restarts_total{actor="sweeper"}': "0x4 20 40x45",
        },
        (15, 20, 40),
        {"actor": "keeper"},
        "The actor keeper keeps failing.",
    ),
    Case(
        "AttaConnectorFailing",
        {
            'connector_requests_total{service="github",status="3xx"}': "0+9x50",
            'connector_requests_total{service="github",status="4xx"}': "0+3x50",
            'connector_requests_total{service="slack",status="2xx"}': "0+1x50",
            'connector_requests_total{service="slack",status="unreachable"}': "0+3x30 90x20",
        },
        (15, 20, 45),
        {"service": "slack"},
        "Most requests to slack fail.",
    ),
    # The series begins with the first refusal.
    Case(
        "AttaWebhookRefused",
        {
            'webhooks_total{source="sentry",repo="shop",outcome="refused"}': "_x10 1x50",
            'webhooks_total{source="sentry",repo="shop",outcome="ignored"}': "0+1x60",
        },
        (9, 11, 45),
        SHOP | {"source": "sentry", "outcome": "refused"},
        "Webhooks from sentry for shop are refused, so their signals are lost.",
    ),
    Case(
        "AttaObserverFailing",
        stop("observer", "failing", "shop"),
        (39, 40, 52),
        SHOP | {"reason": "failing"},
        "An observer of shop adds no deposits: failing.",
    ),
    Case(
        "AttaCanaryRolledBack",
        {'canary_decisions_total{action="ramp"}': "0+1x80", 'canary_decisions_total{action="rollback"}': "0x9 1x70"},
        (9, 10, 75),
        {},
        "atta has rolled back a canary.",
    ),
]


def test_every_alert_has_a_case() -> None:
    assert {case.alert for case in CASES} == set(SEVERITIES)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.alert)
def test_an_alert_fires_for_its_fault_and_clears_after_the_remedy(case: Case, tmp_path: Path) -> None:
    firing = {
        "exp_labels": case.labels | {"severity": SEVERITIES[case.alert]},
        "exp_annotations": {"summary": case.summary, "runbook_url": f"docs/runbook.md#{case.alert.lower()}"},
    }
    test = {
        "interval": "1m",
        "input_series": [
            {"series": "atta_" + name.replace("{", '{job="atta",').replace(",}", "}"), "values": values}
            for name, values in case.series.items()
        ],
        "alert_rule_test": [
            {"alertname": case.alert, "eval_time": f"{minute}m", "exp_alerts": alerts}
            for minute, alerts in zip(case.minutes, [[], [firing], []], strict=True)
        ],
    }
    file = tmp_path / "test.json"
    file.write_text(json.dumps({"rule_files": [str(RULES)], "tests": [test]}))
    done = subprocess.run(["promtool", "test", "rules", str(file)], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
