# tracegrade on a ClickHouse and a NATS server, with workers that scale. See docs/operations.md.
name: tracegrade

x-tracegrade: &tracegrade
  build: {context: ../.., dockerfile: deploy/Dockerfile}
  restart: unless-stopped
  stop_grace_period: 60s
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  volumes: ["./config:/etc/tracegrade:ro"]
  environment:
    TRACEGRADE_CONFIG: /etc/tracegrade/tracegrade.yaml
    TRACEGRADE_CLICKHOUSE_DSN: clickhouse://tracegrade:${CLICKHOUSE_PASSWORD:?set it in .env}@clickhouse:9000/tracegrade
    TRACEGRADE_NATS_URL: nats://tracegrade:${NATS_PASSWORD:?set it in .env}@nats:4222
    TRACEGRADE_TOKEN: ${TRACEGRADE_TOKEN:?set it in .env}
    TRACEGRADE_INGEST_TOKEN: ${TRACEGRADE_INGEST_TOKEN:-}
    TRACEGRADE_READ_TOKEN: ${TRACEGRADE_READ_TOKEN:-}
    OPENAI_API_KEY: ${OPENAI_API_KEY:-}
  depends_on:
    clickhouse: {condition: service_healthy}
    nats: {condition: service_started}

services:
  front:
    <<: *tracegrade
    command: [serve, --roles, "ingest,api"]
    ports: ["127.0.0.1:4318:4318", "127.0.0.1:4317:4317"]

  sampler:
    <<: *tracegrade
    command: [serve, --roles, sampler]

  worker:
    <<: *tracegrade
    command: [serve, --roles, worker]
    deploy: {replicas: 2}

  clickhouse:
    image: clickhouse/clickhouse-server:26.7
    restart: unless-stopped
    environment:
      CLICKHOUSE_USER: tracegrade
      CLICKHOUSE_PASSWORD: ${CLICKHOUSE_PASSWORD}
    volumes: ["clickhouse:/var/lib/clickhouse"]
    ulimits:
      nofile: {soft: 262144, hard: 262144}
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://clickhouse:8123/ping"]
      interval: 2s
      retries: 60

  nats:
    image: nats:2.15-alpine
    restart: unless-stopped
    environment:
      # NATS parses the value, so a password that starts with a digit needs these quotes.
      NATS_PASSWORD: '"${NATS_PASSWORD}"'
    volumes: ["./nats.conf:/etc/nats/nats-server.conf:ro", "nats:/data"]

volumes:
  clickhouse:
  nats:
