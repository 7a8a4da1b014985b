# This file runs a colony on one server, with the chart's broker and users.
# docs/kubernetes.md lists the files that it needs.
name: atta

x-confined: &confined
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped

x-worker: &worker
  <<: *confined
  image: ${ATTA_IMAGE:?set ATTA_IMAGE to your image}
  depends_on: [broker]
  volumes:
    - {type: bind, source: ./colony.toml, target: /etc/atta/atta.toml, read_only: true, bind: {create_host_path: false}}
    # These volumes are anonymous, so that no two workers share them.
    - /var/lib/atta
    - /home/atta
    - /tmp
  # This leaves time for a `[colony] drain` of 30 minutes.
  stop_grace_period: 30m30s

x-environment: &environment
  ATTA_NATS_URL: nats://broker:4222

services:
  broker:
    <<: *confined
    image: nats:2.15.1-alpine
    command: [--config, /etc/nats/broker.conf]
    # nats-server parses a variable's value as configuration, so each value is quoted.
    environment:
      ENGINE_PASSWORD: '"${ENGINE_PASSWORD:?}"'
      AGENTS_PASSWORD: '"${AGENTS_PASSWORD:?}"'
      FIELD_PASSWORD: '"${FIELD_PASSWORD:?}"'
      EDGE_PASSWORD: '"${EDGE_PASSWORD:?}"'
      OPERATOR_PASSWORD: '"${OPERATOR_PASSWORD:?}"'
    ports: ["127.0.0.1:4222:4222"]
    volumes: ["./helm/atta/files:/etc/nats:ro", "broker:/data"]

  engine:
    <<: *worker
    command: serve --groups engine --config /etc/atta/atta.toml --listen 0.0.0.0:8080
    environment: {<<: *environment, ATTA_NATS_USER: engine, ATTA_NATS_PASSWORD: "${ENGINE_PASSWORD}"}

  agents:
    <<: *worker
    command: serve --groups agents --config /etc/atta/atta.toml --listen 0.0.0.0:8080
    environment: {<<: *environment, ATTA_NATS_USER: agents, ATTA_NATS_PASSWORD: "${AGENTS_PASSWORD}"}
    env_file: [{path: agents.env, required: false}]

  field:
    <<: *worker
    command: serve --groups field --config /etc/atta/atta.toml --listen 0.0.0.0:8080
    environment: {<<: *environment, ATTA_NATS_USER: field, ATTA_NATS_PASSWORD: "${FIELD_PASSWORD}"}
    env_file: [{path: field.env, required: false}]

  edge:
    <<: *worker
    command: serve --groups edge --config /etc/atta/atta.toml --listen 0.0.0.0:8080
    environment:
      <<: *environment
      ATTA_NATS_USER: edge
      ATTA_NATS_PASSWORD: ${EDGE_PASSWORD}
      ATTA_CONSOLE_SECRET: ${CONSOLE_PASSWORD:?}
    env_file: [{path: edge.env, required: false}]
    ports: ["127.0.0.1:8080:8080"]

volumes:
  broker:
