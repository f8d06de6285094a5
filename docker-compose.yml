# deploy/new-env > .env && docker compose up -d --build --scale web=2
# Any setting of docs/reference.md can be added to .env. Its proxies are trusted besides our nginx.
name: seckill

x-app: &app
  build: .
  env_file: .env
  environment:
    DATABASE_URL: ${DATABASE_URL:-postgres://seckill:${POSTGRES_PASSWORD}@postgres/seckill}
    REDIS_URL: ${REDIS_URL:-redis://:${REDIS_PASSWORD}@redis/0}
    SECKILL_TRUSTED_PROXIES: 172.28.88.0/24 ${SECKILL_TRUSTED_PROXIES:-}
    SECKILL_DEMO: ${SECKILL_DEMO:-}  # Seckill must see the value that decides nginx's `ports`.
    SECKILL_METRICS_NETWORKS: ${SECKILL_METRICS_NETWORKS:-172.28.88.0/24}
  init: true
  restart: unless-stopped
  stop_grace_period: 20s
  depends_on:
    migrate: {condition: service_completed_successfully}
    redis: {condition: service_healthy}

x-timing: &timing
  interval: 10s
  timeout: 8s
  retries: 3
  start_period: 30s

services:
  nginx:
    image: openresty/openresty:1.29.2.5-alpine  # It is nginx with Lua, for the edge.
    user: "65534"
    environment:
      SECKILL_EDGE_SECRET: ${SECKILL_EDGE_SECRET:-}
      SECKILL_TRUSTED_PROXIES: ${SECKILL_TRUSTED_PROXIES:-}
    command: [sh, -c, "sh /nginx-proxies > /etc/nginx/seckill-proxies/all.conf && exec openresty -g 'daemon off;'"]
    tmpfs: ["/etc/nginx/seckill-proxies:mode=1777"]
    # In the demo anyone can pay nothing, so only this machine may reach it.
    ports: ["${SECKILL_DEMO:+127.0.0.1:}${SECKILL_PORT:-8000}:8080"]
    volumes:
      - ./deploy/nginx.conf:/usr/local/openresty/nginx/conf/nginx.conf:ro
      - ./deploy/nginx-proxies:/nginx-proxies:ro
      - ./deploy/edge:/etc/nginx/seckill-edge:ro
    ulimits: {nofile: 65536}
    restart: unless-stopped
    depends_on:
      web: {condition: service_healthy}
    healthcheck:
      <<: *timing
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:8080/healthz"]

  web:
    <<: *app
    command: [seckill, web, --host, 0.0.0.0]
    healthcheck:
      <<: *timing
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/readyz')"]

  worker:
    <<: *app
    command: [celery, -A, config, worker]
    healthcheck:
      <<: *timing
      test: [CMD-SHELL, "celery -A config inspect ping -d celery@$$(hostname)"]
      interval: 60s

  beat:
    <<: *app
    command: [celery, -A, config, beat]
    healthcheck:
      <<: *timing
      test: [CMD-SHELL, "celery -A config inspect ping -d celerybeat@$$(hostname)"]
      interval: 60s

  migrate:
    <<: *app
    command: [seckill, migrate]
    restart: "no"
    depends_on:
      postgres: {condition: service_healthy}
      redis: {condition: service_healthy}

  postgres:
    image: postgres:17
    command: postgres -c max_connections=200
    environment:
      POSTGRES_USER: seckill
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run deploy/new-env}
    volumes: ["postgres:/var/lib/postgresql/data"]
    shm_size: 256m
    restart: unless-stopped
    healthcheck:
      <<: *timing
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, seckill]

  redis:
    image: redis:8
    entrypoint: [sh, /redis.sh, docker-entrypoint.sh]
    command: >
      redis-server --requirepass ${REDIS_PASSWORD:?run deploy/new-env}
      --maxmemory 2gb --maxmemory-policy noeviction
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD}
    volumes:
      - ./deploy/redis.sh:/redis.sh:ro
      - redis:/data  # Redis stores nothing here, but an earlier release may have.
    init: true
    restart: unless-stopped
    healthcheck:
      <<: *timing
      test: [CMD-SHELL, "redis-cli ping | grep -q PONG"]

networks:
  default:
    ipam:
      config: [{subnet: 172.28.88.0/24}]

volumes:
  postgres:
  redis:
