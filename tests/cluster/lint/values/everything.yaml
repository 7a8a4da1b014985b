imagePullSecrets: [registry]
repos:
  blog:
    forge: {kind: gitea, url: "https://git.example.com", repo: team/blog}
    roles: {artist: {instructions: "Say \"日本語\" <b>,\nand a \\."}}
config:
  limits: {run_usd: 2.5, day_steps: 1000000}
  roles: {critic: {model: opus}}
env: {OTEL_EXPORTER_OTLP_ENDPOINT: "http://collector:4318"}
field: {existingSecret: sentry}
agents:
  maxReplicas: 8
  pod:
    nodeSelector: {work: agents}
    volumes: [{name: cache, emptyDir: {}}]
  volumeMounts: [{name: cache, mountPath: /cache}]
pools:
  node: {repos: [blog], image: "registry.example.com/atta-node:1", secrets: {OPENAI_API_KEY: key}}
  review: {roles: [critic, editor], replicas: 0, maxReplicas: 0, secrets: {}}
  a-blog-editor: {repos: [blog], roles: [editor]}
autoscaler: {prometheusUrl: "http://prometheus:9090"}
canary:
  enabled: true
  images: {node: "registry.example.com/atta-node:2"}
  config: {language: ja}
broker: {replicas: 3, storageClass: fast}
ingress: {host: atta.example.com, className: nginx, tlsSecret: atta-tls, annotations: {a: b}}
networkPolicy:
  from: [{namespaceSelector: {}}]
monitoring: {prometheusOperator: true, labels: {release: prometheus}, dashboards: true}
