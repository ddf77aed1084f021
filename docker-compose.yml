# Redis, workers and the team's page. See docs/redis.md.
#
#   echo "REDIS_PASSWORD=$(openssl rand -hex 24)" >> .env
#   docker compose up -d --scale worker=3

name: eventbus

x-service: &service
  restart: unless-stopped
  logging:
    driver: json-file
    options: { max-size: 20m, max-file: "3" }

x-eventbus: &eventbus
  <<: *service
  build:
    context: .
    args:
      EXTRA_PACKAGES: ${EXTRA_PACKAGES:-}
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  volumes:
    - ./config/compose.toml:/etc/eventbus/config.toml:ro
  depends_on:
    redis: { condition: service_healthy }

x-environment: &environment
  EVENTBUS_CONFIG: /etc/eventbus/config.toml
  EVENTBUS_HOME: /tmp/eventbus
  EVENTBUS_REDIS__URL: redis://redis:6379/0
  EVENTBUS_REDIS__PASSWORD: &password ${REDIS_PASSWORD:?set it in .env, as .env.example shows}

x-health: &health
  interval: 10s
  timeout: 5s
  start_period: 20s

services:
  redis:
    <<: *service
    image: redis:8-alpine
    command: [redis-server, /etc/redis/redis.conf, --requirepass, *password]
    environment:
      REDISCLI_AUTH: *password
    ports: ["127.0.0.1:${REDIS_PORT:-6379}:6379"]
    volumes:
      - redis-data:/data
      - ./config/redis.conf:/etc/redis/redis.conf:ro
    healthcheck:
      <<: *health
      interval: 2s
      start_period: 3m # it refuses commands while it reads a large append-only file
      test: [CMD, redis-cli, -e, -p, "6379", ping]

  worker:
    <<: *eventbus
    command: [eventbus, worker, --host, 0.0.0.0, --port, "9464", --json-logs, --grace, "25"]
    stop_grace_period: 35s
    environment:
      <<: *environment
      # An empty variable counts as unset, so a sink is on only if it has a URL.
      EVENTBUS_SINKS__SLACK__ENABLED: ${SLACK_URL:+true}
      EVENTBUS_SINKS__SLACK__URL: ${SLACK_URL:-}
      EVENTBUS_SINKS__TEAMS__ENABLED: ${TEAMS_URL:+true}
      EVENTBUS_SINKS__TEAMS__URL: ${TEAMS_URL:-}
      EVENTBUS_SINKS__WEBHOOK__ENABLED: ${WEBHOOK_URL:+true}
      EVENTBUS_SINKS__WEBHOOK__URL: ${WEBHOOK_URL:-}
      EVENTBUS_SINKS__WEBHOOK__SECRET: ${WEBHOOK_SECRET:-}
    healthcheck:
      <<: *health
      test:
        - CMD
        - python
        - -c
        - &probe |
          import http.client, sys
          server = http.client.HTTPConnection("127.0.0.1", int(sys.argv[1]), timeout=3)
          server.request("GET", "/healthz")
          sys.exit(server.getresponse().status != 200)
        - "9464"

  ui:
    <<: *eventbus
    command: [eventbus, ui, --redis, --host, 0.0.0.0, --port, "8765", --no-open]
    environment:
      <<: *environment
      EVENTBUS_UI__TOKEN: ${UI_TOKEN:-}
    ports: ["127.0.0.1:${UI_PORT:-8765}:8765"]
    healthcheck:
      <<: *health
      test: [CMD, python, -c, *probe, "8765"]

volumes:
  redis-data:
