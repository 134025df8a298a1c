# The demo: Envoy on http://127.0.0.1:10000, in front of a backend, asking two
# Tollgate replicas that share a Redis. `make demo` runs this file without Docker.
name: tollgate

services:
  redis:
    image: redis:7.4.1-alpine
    # An evicted bucket would come back full.
    command: [redis-server, --appendonly, "yes", --maxmemory, 256mb, --maxmemory-policy, noeviction]
    expose: ["6379"]
    volumes: ["redis-data:/data"]
    healthcheck:
      test: [CMD-SHELL, "redis-cli ping | grep PONG"]
      interval: 2s
      retries: 15

  tollgate-1: &tollgate
    build: .
    read_only: true
    environment:
      TOLLGATE_REDIS_URL: redis://redis:6379
      # The fallback is as public as the demo keys. Set your own for anything real.
      TOLLGATE_ADMIN_TOKEN: ${TOLLGATE_ADMIN_TOKEN:-tollgate-demo-token}
    ports: ["127.0.0.1:8090:8090"]
    volumes: ["./config/rules:/etc/tollgate/rules:ro"]
    depends_on:
      redis: {condition: service_healthy}
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8080/readyz"]
      interval: 2s
      retries: 15

  tollgate-2:
    <<: *tollgate
    ports: ["127.0.0.1:8091:8090"]

  backend:
    image: envoyproxy/envoy:v1.40.2
    command: [envoy, -c, /etc/envoy/envoy.yaml, --concurrency, "1", --log-level, warn]
    expose: ["8000"]
    volumes: ["./envoy/demo-backend.yaml:/etc/envoy/envoy.yaml:ro"]
    healthcheck:
      test: [CMD, bash, -c, "exec 3<>/dev/tcp/127.0.0.1/8000"]
      interval: 2s
      retries: 15

  envoy:
    image: envoyproxy/envoy:v1.40.2
    command: [envoy, -c, /etc/envoy/envoy.yaml, --concurrency, "2", --log-level, warn]
    ports: ["127.0.0.1:10000:10000"]
    volumes: ["./envoy/envoy.yaml:/etc/envoy/envoy.yaml:ro"]
    depends_on:
      tollgate-1: {condition: service_healthy}
      tollgate-2: {condition: service_healthy}
      backend: {condition: service_healthy}
    healthcheck:
      test: [CMD, bash, -c, "exec 3<>/dev/tcp/127.0.0.1/10000"]
      interval: 2s
      retries: 15

volumes:
  redis-data:
