# The scaled set-up. It has no default secrets; docs/operating.md shows how to write the .env file.
name: fluxo

x-fluxo: &fluxo
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 20s
  environment:
    DATABASE_URL: postgres://fluxo@postgres/fluxo
    # Apart from the URL, so that it may hold any character.
    PGPASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    REDIS_URL: redis://redis:6379/0
    FLUXO_SECRET_KEY: ${FLUXO_SECRET_KEY:?set it in .env}
    FLUXO_PUBLIC_URL: ${FLUXO_PUBLIC_URL:-http://127.0.0.1:8000}
  volumes: ["data:/data"]
  env_file: [{path: .env, required: false}]
  depends_on:
    setup: {condition: service_completed_successfully}
    redis: {condition: service_healthy}

x-slow-check: &slow-check {interval: 30s, timeout: 20s, start_period: 30s}

services:
  # Creates or upgrades the database. The first time, its log has the admin's password.
  setup:
    <<: *fluxo
    command: [setup]
    restart: "no"
    depends_on:
      postgres: {condition: service_healthy}

  web:
    <<: *fluxo
    command: [web, --host, 0.0.0.0, --port, "8000"]
    ports: ["127.0.0.1:8000:8000"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/healthz')"]
      interval: 10s
      start_period: 30s

  worker:
    <<: *fluxo
    command: [worker]
    deploy: {replicas: 2}
    healthcheck:
      <<: *slow-check
      test: [CMD, fluxo, health, worker]

  beat:
    <<: *fluxo
    command: [beat]
    healthcheck:
      <<: *slow-check
      test: [CMD, fluxo, health, beat]

  postgres:
    image: postgres:17
    restart: unless-stopped
    shm_size: 256mb
    command: [postgres, -c, max_connections=200]
    environment:
      POSTGRES_USER: fluxo
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, fluxo]
      interval: 5s
      start_period: 60s

  # It only wakes workers and caches rules, so nothing in it needs keeping.
  redis:
    image: redis:7
    restart: unless-stopped
    command: [redis-server, --save, ""]
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 5s

volumes:
  data:
  postgres:
