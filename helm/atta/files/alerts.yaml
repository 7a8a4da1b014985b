# These are Prometheus rules. The chart limits the job to its own workers. Each alert has an entry in docs/runbook.md.
groups:
  - name: atta
    rules:
      - alert: AttaEngineDown
        expr: absent(atta_workers{job="atta",group="engine"} > 0)
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "No engine is working, so no run makes progress."}
      - alert: AttaBrokerAway
        expr: count(atta_broker_connected{job="atta"} == 0)
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "{{ $value }} workers cannot reach the broker."}
      # The chart puts the size of its own volume in place of the 20 GiB. Deleted messages use space for a while too.
      - alert: AttaBrokerStorage
        expr: sum(max by (stream) (atta_broker_bytes{job="atta"})) / (20 * 2^30) > 0.7
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "The broker's streams take {{ $value | humanizePercentage }} of its volume."}
      # If an engine has never had a heartbeat from a group, the group has no series.
      - alert: AttaGroupDown
        expr: |
          (label_replace(vector(1), "group", "edge", "", "") or label_replace(vector(1), "group", "field", "", ""))
          unless on (group) atta_workers{job="atta",track="stable"} > 0
          and on () atta_workers{job="atta",group="engine"} > 0
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "No worker runs the group {{ $labels.group }}."}
      - alert: AttaQueueUnserved
        expr: max(atta_queues_unserved{job="atta"}) > 0
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "Steps wait in a queue that has no worker."}
      - alert: AttaBacklog
        expr: max by (pool, track, lane) (atta_queue_depth{job="atta"}) > 20
        for: 30m
        labels: {severity: warning}
        annotations: {summary: "{{ $value }} messages wait in the lane {{ $labels.lane }}."}
      - alert: AttaCredentialRefused
        expr: max(atta_stops{job="atta",scope="agent",reason="credential"}) > 0
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "A model provider rejects an agent's credential."}
      - alert: AttaStoppedItself
        expr: max by (reason) (atta_stops{job="atta",reason=~"day_usd|colony_day_usd|day_steps|failures|rejections|flood|low_disk"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "atta has stopped itself: {{ $labels.reason }}."}
      - alert: AttaBudgetNearlySpent
        expr: max by (repo) (atta_day_spent_usd{job="atta"}) / max by (repo) (atta_day_limit_usd{job="atta"}) > 0.8 < 1
        for: 5m
        labels: {severity: info}
        annotations: {summary: "{{ $labels.repo }} has spent {{ $value | humanizePercentage }} of the day's budget."}
      - alert: AttaStepsLost
        expr: sum(increase(atta_steps_lost_total{job="atta"}[30m])) > 3
        labels: {severity: warning}
        annotations: {summary: "Workers keep dying in the middle of steps."}
      - alert: AttaActorRestarting
        expr: sum by (actor) (increase(atta_actor_restarts_total{job="atta"}[15m])) > 5
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "The actor {{ $labels.actor }} keeps failing."}
      - alert: AttaConnectorFailing
        expr: |
          sum by (service) (rate(atta_connector_requests_total{job="atta",status!~"2xx|3xx"}[10m]))
          / sum by (service) (rate(atta_connector_requests_total{job="atta"}[10m])) > 0.5
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "Most requests to {{ $labels.service }} fail."}
      - alert: AttaObserverFailing
        expr: max by (reason) (atta_stops{job="atta",scope="observer",reason=~"failing|missed_schedule"}) > 0
        for: 30m
        labels: {severity: warning}
        annotations: {summary: "An observer adds no deposits: {{ $labels.reason }}."}
      - alert: AttaCanaryRolledBack
        expr: sum(increase(atta_canary_decisions_total{job="atta",action="rollback"}[1h])) > 0
        labels: {severity: info}
        annotations: {summary: "atta has rolled back a canary."}
