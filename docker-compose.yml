# Run `deskhand init` here first: it writes deskhand.toml, and .env with fresh passwords.
name: deskhand

x-deskhand: &deskhand
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 130s  # above limits.model_timeout_s, so that a step can finish
  env_file:
    - { path: .env, required: false }
  environment:
    DESKHAND_API_KEY: ${DESKHAND_API_KEY:?run deskhand init}
    DESKHAND_DATABASE_URL: postgresql://deskhand:${POSTGRES_PASSWORD:?run deskhand init}@postgres/deskhand
    DESKHAND_BROKER_URL: redis://:${REDIS_PASSWORD:?run deskhand init}@redis/0
  configs:
    - { source: settings, target: /home/deskhand/deskhand.toml }
  volumes:  # a relative path in deskhand.toml names the same file on the host and in a container
    - ./files:/home/deskhand/files:ro
    - ./results:/home/deskhand/results
  depends_on:
    migrate: { condition: service_completed_successfully }
    redis: { condition: service_healthy }

x-checked: &checked
  interval: 30s
  timeout: 10s
  start_period: 30s

services:
  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: deskhand
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run deskhand init}
    volumes: [postgres:/var/lib/postgresql/data]
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, deskhand]
      interval: 5s
      start_period: 30s

  redis:
    image: redis:7
    restart: unless-stopped
    command:
      - redis-server
      - --appendonly
      - "yes"
      - --maxmemory-policy
      - noeviction
      - --requirepass
      - ${REDIS_PASSWORD:?run deskhand init}
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?run deskhand init}
    volumes: [redis:/data]
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
      interval: 5s

  migrate:
    <<: *deskhand
    command: [migrate]
    restart: "no"
    depends_on:
      postgres: { condition: service_healthy }

  web:
    <<: *deskhand
    command: [web, --host, 0.0.0.0, --port, "8000"]
    ports: ["127.0.0.1:8000:8000"]
    healthcheck: { <<: *checked, test: [CMD, curl, -fsS, "http://127.0.0.1:8000/healthz"] }

  flower:
    <<: *deskhand
    command: [flower, --host, 0.0.0.0, --port, "5555"]
    ports: ["127.0.0.1:5555:5555"]
    healthcheck: { <<: *checked, test: [CMD, curl, -fsS, "http://127.0.0.1:5555/healthcheck"] }

  steps:
    <<: *deskhand
    command: [worker, steps]
    healthcheck: { <<: *checked, test: [CMD, deskhand, healthy, steps] }

  reads:
    <<: *deskhand
    command: [worker, reads]
    healthcheck: { <<: *checked, test: [CMD, deskhand, healthy, reads] }

  writes:
    <<: *deskhand
    command: [worker, writes]
    healthcheck: { <<: *checked, test: [CMD, deskhand, healthy, writes] }

  backlog:
    <<: *deskhand
    command: [worker, backlog]
    cpu_shares: 128  # a container's `nice` counts only within it
    healthcheck: { <<: *checked, test: [CMD, deskhand, healthy, backlog] }

  custom:
    <<: *deskhand
    command: [worker, custom]
    healthcheck: { <<: *checked, test: [CMD, deskhand, healthy, custom] }

configs:
  settings:
    file: ./deskhand.toml

volumes:
  postgres:
  redis:
