# For `promtool test rules`. Each alert is silent just short of its condition, and fires at it.
rule_files: [../../../helm/atta/files/alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'atta_workers{job="atta",group="engine"}', values: 1x9 stale}
    alert_rule_test:
      - {alertname: AttaEngineDown, eval_time: 14m}
      - alertname: AttaEngineDown
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "No engine is working, so no run makes progress."}
      # Without an engine, nothing is known of the others.
      - {alertname: AttaGroupDown, eval_time: 20m}
  - interval: 1m
    input_series:
      - {series: 'atta_broker_connected{job="atta",pod="a"}', values: 1 0 1 0x9}
      - {series: 'atta_broker_connected{job="atta",pod="b"}', values: 1 0 1 0x9}
      - {series: 'atta_broker_connected{job="atta",pod="c"}', values: 1x12}
    alert_rule_test:
      - {alertname: AttaBrokerAway, eval_time: 4m}
      - alertname: AttaBrokerAway
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "2 workers cannot reach the broker."}
  # Two engines report the same stream.
  - interval: 1m
    input_series:
      - {series: 'atta_broker_bytes{job="atta",pod="a",stream="ATTA_LOGS"}', values: 10737418240x30}
      - {series: 'atta_broker_bytes{job="atta",pod="b",stream="ATTA_LOGS"}', values: 10737418240x30}
      - {series: 'atta_broker_bytes{job="atta",pod="a",stream="OBJ_atta_blobs"}', values: 4000000000x9 5368709120x20}
    alert_rule_test:
      - {alertname: AttaBrokerStorage, eval_time: 24m}
      - alertname: AttaBrokerStorage
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "The broker's streams take 75% of its volume."}
  - interval: 1m
    input_series:
      - {series: 'atta_workers{job="atta",group="engine",track="stable"}', values: 1x20}
      - {series: 'atta_workers{job="atta",group="edge",track="stable"}', values: 1x9 0x10}
      - {series: 'atta_workers{job="atta",group="field",track="canary"}', values: 1x20}
    alert_rule_test:
      - {alertname: AttaGroupDown, eval_time: 4m}
      - alertname: AttaGroupDown
        eval_time: 14m
        exp_alerts:
          - &field
            exp_labels: {severity: critical, group: field}
            exp_annotations: {summary: "No worker runs the group field."}
      - alertname: AttaGroupDown
        eval_time: 15m
        exp_alerts:
          - *field
          - exp_labels: {severity: critical, group: edge}
            exp_annotations: {summary: "No worker runs the group edge."}
  - interval: 1m
    input_series:
      - {series: 'atta_queues_unserved{job="atta"}', values: 0x9 1x10}
    alert_rule_test:
      - {alertname: AttaQueueUnserved, eval_time: 14m}
      - alertname: AttaQueueUnserved
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "Steps wait in a queue that has no worker."}
  # Two engines report the same queue.
  - interval: 1m
    input_series:
      - {series: 'atta_queue_depth{job="atta",pod="a",pool="p",track="stable",lane="checks"}', values: 20x9 21x40}
      - {series: 'atta_queue_depth{job="atta",pod="b",pool="p",track="stable",lane="checks"}', values: 20x9 21x40}
    alert_rule_test:
      - {alertname: AttaBacklog, eval_time: 39m}
      - alertname: AttaBacklog
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, pool: p, track: stable, lane: checks}
            exp_annotations: {summary: "21 messages wait in the lane checks."}
  - interval: 1m
    input_series:
      - {series: 'atta_stops{job="atta",scope="agent",reason="rate_limit"}', values: 1x50}
      - {series: 'atta_stops{job="atta",scope="colony",reason="paused"}', values: 1x50}
      - {series: 'atta_stops{job="atta",scope="agent",reason="credential"}', values: 0x9 1x40}
      - {series: 'atta_stops{job="atta",scope="repository",reason="failures"}', values: 0x9 1x40}
      - {series: 'atta_stops{job="atta",scope="observer",reason="failing"}', values: 0x9 1x40}
    alert_rule_test:
      - {alertname: AttaCredentialRefused, eval_time: 14m}
      - alertname: AttaCredentialRefused
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "A model provider rejects an agent's credential."}
      - {alertname: AttaStoppedItself, eval_time: 14m}
      - alertname: AttaStoppedItself
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, reason: failures}
            exp_annotations: {summary: "atta has stopped itself: failures."}
      - {alertname: AttaObserverFailing, eval_time: 39m}
      - alertname: AttaObserverFailing
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, reason: failing}
            exp_annotations: {summary: "An observer adds no deposits: failing."}
  - interval: 1m
    input_series:
      - {series: 'atta_day_spent_usd{job="atta",repo="shop"}', values: 80x9 90x9 100x9}
      - {series: 'atta_day_limit_usd{job="atta",repo="shop"}', values: 100x30}
    alert_rule_test:
      - {alertname: AttaBudgetNearlySpent, eval_time: 14m}
      - alertname: AttaBudgetNearlySpent
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: info, repo: shop}
            exp_annotations: {summary: "shop has spent 90% of the day's budget."}
      - {alertname: AttaBudgetNearlySpent, eval_time: 20m}
  - interval: 1m
    input_series:
      - {series: 'atta_steps_lost_total{job="atta"}', values: 0x29 2x4 4x40}
    alert_rule_test:
      - {alertname: AttaStepsLost, eval_time: 34m}
      - alertname: AttaStepsLost
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "Workers keep dying in the middle of steps."}
      - {alertname: AttaStepsLost, eval_time: 70m}
  # A single burst is no alert.
  - interval: 1m
    input_series:
      - {series: 'atta_actor_restarts_total{job="atta",actor="keeper"}', values: 0+1x40}
      - {series: 'atta_actor_restarts_total{job="atta",actor="sweeper"}', values: 0x14 4x25}
    alert_rule_test:
      - {alertname: AttaActorRestarting, eval_time: 19m}
      - alertname: AttaActorRestarting
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: warning, actor: keeper}
            exp_annotations: {summary: "The actor keeper keeps failing."}
  - interval: 1m
    input_series:
      - {series: 'atta_connector_requests_total{job="atta",service="github",status="3xx"}', values: 0+9x30}
      - {series: 'atta_connector_requests_total{job="atta",service="github",status="4xx"}', values: 0+3x30}
      - {series: 'atta_connector_requests_total{job="atta",service="slack",status="2xx"}', values: 0+1x30}
      - {series: 'atta_connector_requests_total{job="atta",service="slack",status="unreachable"}', values: 0+3x30}
    alert_rule_test:
      - {alertname: AttaConnectorFailing, eval_time: 15m}
      - alertname: AttaConnectorFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, service: slack}
            exp_annotations: {summary: "Most requests to slack fail."}
  - interval: 1m
    input_series:
      - {series: 'atta_canary_decisions_total{job="atta",action="ramp"}', values: 0+1x80}
      - {series: 'atta_canary_decisions_total{job="atta",action="rollback"}', values: 0x9 1x70}
    alert_rule_test:
      - {alertname: AttaCanaryRolledBack, eval_time: 9m}
      - alertname: AttaCanaryRolledBack
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: info}
            exp_annotations: {summary: "atta has rolled back a canary."}
      - {alertname: AttaCanaryRolledBack, eval_time: 75m}
