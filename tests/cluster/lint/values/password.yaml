externalBroker:
  url: tls://nats.example.com
  secrets: {engine: a, agents: b, field: c, edge: d, operator: e}
networkPolicy: {enabled: false}
