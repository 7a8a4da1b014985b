# These are Prometheus rules. The chart limits the job to its own workers. It also puts the runbook's address in place of docs/runbook.md.
groups:
  - name: atta
    rules:
      - alert: AttaEngineDown
        expr: absent(atta_workers{job="atta",group="engine"} > 0)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No engine is working, so no run makes progress."
          runbook_url: docs/runbook.md#attaenginedown
      - alert: AttaBrokerAway
        expr: count(atta_broker_connected{job="atta"} == 0)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} workers cannot reach the broker."
          runbook_url: docs/runbook.md#attabrokeraway
      - alert: AttaStateLost
        expr: max(atta_state_lost{job="atta"}) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The broker has lost its state, so atta holds all its work."
          runbook_url: docs/runbook.md#attastatelost
      # The chart puts `backup.maxAgeHours` in place of the 26 hours.
      - alert: AttaBackupOld
        expr: time() - max(atta_last_backup_timestamp_seconds{job="atta"}) > 26 * 3600
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "The colony has no recent backup."
          runbook_url: docs/runbook.md#attabackupold
      # The chart puts the size of its own volume in place of the 20 GiB. Deleted messages use space for a while too.
      - alert: AttaBrokerStorage
        expr: sum(max by (stream) (atta_broker_bytes{job="atta"})) / (20 * 2^30) > 0.7
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The broker's streams take {{ $value | humanizePercentage }} of its volume."
          runbook_url: docs/runbook.md#attabrokerstorage
      # If an engine has never had a heartbeat from a group, the group has no series.
      - alert: AttaGroupDown
        expr: |
          (label_replace(vector(1), "group", "edge", "", "") or label_replace(vector(1), "group", "field", "", ""))
          unless on (group) atta_workers{job="atta",track="stable"} > 0
          and on () atta_workers{job="atta",group="engine"} > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No worker runs the group {{ $labels.group }}."
          runbook_url: docs/runbook.md#attagroupdown
      - alert: AttaQueueUnserved
        expr: max by (repo) (atta_queues_unserved{job="atta"}) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Steps{{ with $labels.repo }} of {{ . }}{{ end }} wait in a queue that has no worker."
          runbook_url: docs/runbook.md#attaqueueunserved
      - alert: AttaBacklog
        expr: max by (pool, track, lane) (atta_queue_depth{job="atta"}) > 20
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} messages wait in the lane {{ $labels.lane }}."
          runbook_url: docs/runbook.md#attabacklog
      - alert: AttaCredentialRefused
        expr: max(atta_stops{job="atta",scope="agent",reason="credential"}) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "A model provider rejects an agent's credential."
          runbook_url: docs/runbook.md#attacredentialrefused
      - alert: AttaAccessRefused
        expr: max by (repo) (atta_stops{job="atta",reason="access"}) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The forge or the tracker of {{ $labels.repo }} refuses atta's credential."
          runbook_url: docs/runbook.md#attaaccessrefused
      - alert: AttaStoppedItself
        expr: max by (repo, reason) (atta_stops{job="atta",reason=~"day_usd|colony_day_usd|day_steps|failures|rejections|flood|low_disk|config"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "atta has stopped itself{{ with $labels.repo }} in {{ . }}{{ end }}: {{ $labels.reason }}."
          runbook_url: docs/runbook.md#attastoppeditself
      - alert: AttaPaused
        expr: max by (repo) (atta_stops{job="atta",reason="paused"}) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ with $labels.repo }}{{ . }}{{ else }}The whole colony{{ end }} is paused."
          runbook_url: docs/runbook.md#attapaused
      - alert: AttaPullRequestsPileUp
        expr: max by (repo) (atta_stops{job="atta",reason="open_pull_requests"}) > 0
        for: 4h
        labels: {severity: info}
        annotations:
          summary: "atta starts no work in {{ $labels.repo }}, because too many of its pull requests are open."
          runbook_url: docs/runbook.md#attapullrequestspileup
      - alert: AttaBudgetNearlySpent
        expr: max by (repo) (atta_day_spent_usd{job="atta"}) / max by (repo) (atta_day_limit_usd{job="atta"}) > 0.8 < 1
        for: 5m
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.repo }} has spent {{ $value | humanizePercentage }} of the day's budget."
          runbook_url: docs/runbook.md#attabudgetnearlyspent
      - alert: AttaStepsLost
        expr: sum by (repo) (increase(atta_steps_lost_total{job="atta"}[30m])) > 3
        labels: {severity: warning}
        annotations:
          summary: "Workers keep dying in the middle of steps of {{ $labels.repo }}."
          runbook_url: docs/runbook.md#attastepslost
      # The window is shorter than the wait, so that one burst of restarts is no alert.
      - alert: AttaActorRestarting
        expr: sum by (actor) (increase(atta_actor_restarts_total{job="atta"}[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The actor {{ $labels.actor }} keeps failing."
          runbook_url: docs/runbook.md#attaactorrestarting
      - alert: AttaConnectorFailing
        expr: |
          sum by (service) (rate(atta_connector_requests_total{job="atta",status!~"2xx|3xx"}[10m]))
          / sum by (service) (rate(atta_connector_requests_total{job="atta"}[10m])) > 0.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Most requests to {{ $labels.service }} fail."
          runbook_url: docs/runbook.md#attaconnectorfailing
      # The second part catches the first refusal, with which its series begins.
      - alert: AttaWebhookRefused
        expr: |
          sum by (repo, source, outcome) (
            increase(atta_webhooks_total{job="atta",outcome=~"refused|unrouted"}[30m]) > 0
            or atta_webhooks_total{job="atta",outcome=~"refused|unrouted"} unless atta_webhooks_total{job="atta"} offset 30m
          )
        labels: {severity: warning}
        annotations:
          summary: "Webhooks from {{ $labels.source }}{{ with $labels.repo }} for {{ . }}{{ end }} are {{ $labels.outcome }}, so their signals are lost."
          runbook_url: docs/runbook.md#attawebhookrefused
      - alert: AttaObserverFailing
        expr: max by (repo, reason) (atta_stops{job="atta",scope="observer",reason=~"failing|missed_schedule"}) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "An observer of {{ $labels.repo }} adds no deposits: {{ $labels.reason }}."
          runbook_url: docs/runbook.md#attaobserverfailing
      - alert: AttaCanaryRolledBack
        expr: sum(increase(atta_canary_decisions_total{job="atta",action="rollback"}[1h])) > 0
        labels: {severity: info}
        annotations:
          summary: "atta has rolled back a canary."
          runbook_url: docs/runbook.md#attacanaryrolledback
