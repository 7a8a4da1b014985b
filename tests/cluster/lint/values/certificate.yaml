externalBroker:
  url: tls://nats.example.com
  auth: certificate
  secrets: {engine: a, agents: b, field: c, edge: d, operator: e}
networkPolicy: {enabled: false}
