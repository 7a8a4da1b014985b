externalBroker:
  url: tls://a.example.com:4443,tls://b.example.com
  auth: creds
  secrets: {engine: a, agents: b, field: c, edge: d, operator: e}
  caSecret: ca
  streamReplicas: 3
existingPasswords: passwords
agents: {maxReplicas: 8}
autoscaler: {kind: hpa}
