# docs/kubernetes.md describes each value.

# The image that the Dockerfile builds. A released chart has its own image here.
image: ""
imagePullSecrets: []

# Maps each repository's name to its keys of atta.toml. Each repository needs a `forge`.
repos: {}
# The keys of atta.toml that apply to all repositories.
config: {}

# Variables for all workers, such as OTEL_EXPORTER_OTLP_ENDPOINT.
env: {}
# How long running steps get to finish when their pod must stop.
drainSeconds: 1800
# After an upgrade, the engine, field and edge get `seconds` to become healthy, and must stay so for `steadySeconds`.
# Otherwise a job puts the previous version back.
rollback:
  enabled: true
  seconds: 600
  steadySeconds: 60

# Each group also takes env, secrets, existingSecret, pod and volumeMounts.
engine:
  replicas: 2
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 1Gi}
field:
  replicas: 1
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 2Gi}
edge:
  replicas: 1
  resources:
    requests: {cpu: 50m, memory: 256Mi}
    limits: {memory: 2Gi}
# This is the pool `default`. It also takes image and maxReplicas.
agents:
  replicas: 2
  # A pod runs this many sessions of each agent, and as many checks. Together they may use the memory limit, less 1 GB.
  slots: 2
  resources:
    requests: {cpu: 500m, memory: 2Gi}
    limits: {memory: 16Gi}

# More pools, by name. Each lists its `repos`, its `roles` or both. It inherits the keys of `agents` that it does not set.
pools: {}

# The autoscaler scales each pool that has maxReplicas.
autoscaler:
  kind: keda
  prometheusUrl: ""

canary:
  enabled: false
  name: ""
  percent: 10
  replicas: 1
  repos: []
  # Maps a pool's name to its canary image.
  images: {}
  config: {}

# The broker is NATS with JetStream. The chart does not install it if externalBroker.url is set.
broker:
  image: nats:2.15.1-alpine
  replicas: 1
  storage: 20Gi
  storageClass: ""
  tls:
    enabled: true
    # A Secret with tls.crt, tls.key and ca.crt, to use instead of the certificate that the chart generates.
    existingSecret: ""
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 2Gi}
  pod: {}

# A CronJob saves the colony's state on a volume. The claim stays when the release is uninstalled.
backup:
  enabled: true
  schedule: "17 2 * * *"
  keep: 7
  storage: 20Gi
  storageClass: ""
  # A claim to use instead of the one that the chart creates.
  existingClaim: ""
  # The alert AttaBackupOld fires when the last backup is older.
  maxAgeHours: 26

externalBroker:
  url: ""
  auth: password
  # The name of a Secret for each user: engine, agents, field, edge, operator, and agents-POOL for each other pool.
  secrets: {}
  caSecret: ""
  streamReplicas: 1

# A Secret to use instead of the passwords that the chart generates.
existingPasswords: ""

ingress:
  host: ""
  className: ""
  tlsSecret: ""
  annotations: {}

networkPolicy:
  enabled: true
  # Who may reach the console, webhooks and metrics. An empty list allows anyone.
  from: []
  # Where agents may connect, besides DNS and the broker. The default excludes private networks and metadata services.
  agentsEgress:
    - to:
        - ipBlock:
            cidr: 0.0.0.0/0
            except: [10.0.0.0/8, 100.64.0.0/10, 169.254.0.0/16, 172.16.0.0/12, 192.168.0.0/16]
        - ipBlock:
            cidr: 2000::/3

monitoring:
  # Creates a ServiceMonitor and a PrometheusRule.
  prometheusOperator: false
  labels: {}
  # The size of the broker's volume, for its alert, if that is not broker.storage.
  brokerStorage: ""
  # Where people can read docs/runbook.md. Each alert links to its entry there. A released chart has its own address here.
  runbookUrl: docs/runbook.md
  # Creates a ConfigMap for Grafana's sidecar.
  dashboards: false
