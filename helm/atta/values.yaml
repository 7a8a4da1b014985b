# docs/kubernetes.md describes each value.

# Built from the Dockerfile. A released chart names its release's image here.
image: ""
imagePullSecrets: []

# By name: the keys of atta.toml for each repository. Each needs a `forge`.
repos: {}
# The keys of atta.toml that hold for all repositories.
config: {}

# Variables for all workers, such as OTEL_EXPORTER_OTLP_ENDPOINT.
env: {}
# How long the steps under way get to finish when their pod is told to stop.
drainSeconds: 1800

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
# The pool `default`. It also takes image and maxReplicas.
agents:
  replicas: 2
  slots: 4
  resources:
    requests: {cpu: 500m, memory: 2Gi}
    limits: {memory: 8Gi}

# By name: more pools. Each names its `repos`, `roles` or both, and has the keys of `agents` that it does not repeat.
pools: {}

# Scales each pool that has maxReplicas.
autoscaler:
  kind: keda
  prometheusUrl: ""

canary:
  enabled: false
  name: ""
  percent: 10
  replicas: 1
  repos: []
  # By pool.
  images: {}
  config: {}

# NATS with JetStream. It is not installed if externalBroker.url is set.
broker:
  image: nats:2.15.1-alpine
  replicas: 1
  storage: 20Gi
  storageClass: ""
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 2Gi}
  pod: {}

externalBroker:
  url: ""
  auth: password
  # By user: engine, agents, field, edge and operator.
  secrets: {}
  caSecret: ""
  streamReplicas: 1

# A Secret to use in place of the passwords that the chart generates.
existingPasswords: ""

ingress:
  host: ""
  className: ""
  tlsSecret: ""
  annotations: {}

networkPolicy:
  enabled: true
  # Who may reach the console, webhooks and metrics. Empty: anyone.
  from: []
  # Where agents may connect, besides DNS and the broker. This leaves out private networks and metadata services.
  agentsEgress:
    - to:
        - ipBlock:
            cidr: 0.0.0.0/0
            except: [10.0.0.0/8, 100.64.0.0/10, 169.254.0.0/16, 172.16.0.0/12, 192.168.0.0/16]
        - ipBlock:
            cidr: 2000::/3

monitoring:
  # A ServiceMonitor and a PrometheusRule.
  prometheusOperator: false
  labels: {}
  # A ConfigMap for Grafana's sidecar.
  dashboards: false
