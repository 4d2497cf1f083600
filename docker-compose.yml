# Set BEDSIDE_ADMIN_KEY, POSTGRES_PASSWORD and REDIS_PASSWORD in .env first; see docs/operations.md.
name: bedside

x-locked-down: &locked-down
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  networks: [backend]
  logging:
    driver: local

x-settings: &settings
  BEDSIDE_DATABASE_URL: postgresql://bedside@postgres/bedside
  PGPASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD in .env}
  BEDSIDE_BROKER_URL: redis://:${REDIS_PASSWORD:?Set REDIS_PASSWORD in .env}@redis:6379/0
  # A container sees all the host's cores, however many workers share them.
  BEDSIDE_PROCESSES: ${BEDSIDE_PROCESSES:-2}
  # A setting with no value here is passed on from .env, if it is there.
  BEDSIDE_CACHE_MEGABYTES:
  BEDSIDE_LEASE_SECONDS:
  BEDSIDE_MAX_ATTEMPTS:
  BEDSIDE_JOB_SECONDS:
  BEDSIDE_RETENTION_DAYS:
  BEDSIDE_SMALLEST_GROUP:

x-bedside: &bedside
  <<: *locked-down
  build: .
  init: true
  stop_grace_period: 20s
  environment: *settings
  # Uploads pass through here, two copies of up to 1 GiB each. In memory, they never reach the host's disk.
  tmpfs: ["/tmp:size=4g,mode=1777"]
  volumes: ["kernels:/var/cache/bedside"]
  depends_on:
    migrate: { condition: service_completed_successfully }
    redis: { condition: service_healthy }

services:
  migrate:
    <<: *bedside
    command: [migrate]
    restart: "no"
    healthcheck: { disable: true }
    depends_on:
      postgres: { condition: service_healthy }

  # Its health check is the image's, which asks /readyz.
  api:
    <<: *bedside
    command: [serve, --host, 0.0.0.0, --workers, "${API_WORKERS:-1}"]
    environment:
      <<: *settings
      BEDSIDE_ADMIN_KEY: ${BEDSIDE_ADMIN_KEY:?Set BEDSIDE_ADMIN_KEY in .env}
      BEDSIDE_PUBLIC_URL:
      BEDSIDE_MAX_QUEUED:
      BEDSIDE_MAX_LONG_JOBS:
      BEDSIDE_RATE_LIMIT:
      BEDSIDE_ADMIN_RATE_LIMIT:
      BEDSIDE_CDS_CLIENTS:
      BEDSIDE_CORS_ORIGINS:
      BEDSIDE_FHIR_SERVERS:
      BEDSIDE_FETCH_SECONDS:
      BEDSIDE_FETCH_MEGABYTES:
      BEDSIDE_FHIR_IGNORED_SUBTYPES:
      BEDSIDE_OIDC_ISSUER:
      BEDSIDE_OIDC_CLIENT_ID:
      BEDSIDE_OIDC_CLIENT_SECRET:
      BEDSIDE_OIDC_ROLES:
      BEDSIDE_OIDC_SCOPES:
      BEDSIDE_SMART_CLIENTS:
      FORWARDED_ALLOW_IPS:
      SSL_CERT_FILE:
    volumes:
      - kernels:/var/cache/bedside
      # The host's file, at the same path.
      - ${SSL_CERT_FILE:-/dev/null}:${SSL_CERT_FILE:-/run/no-certificates}:ro
    networks: [backend, default]
    # Plain HTTP, so by default only a proxy on this host can reach it.
    ports: ["${API_ADDRESS:-127.0.0.1:8000}:8000"]

  worker:
    <<: *bedside
    command: [worker, --health-file, /tmp/healthy]
    healthcheck:
      test: [CMD-SHELL, "find /tmp/healthy -newermt '-20 seconds' | grep -q ."]
      interval: 10s
      start_period: 1m

  postgres:
    <<: *locked-down
    image: postgres:17
    user: postgres
    environment:
      POSTGRES_USER: bedside
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD in .env}
    command: [postgres, -c, max_connections=300]
    shm_size: 256m
    tmpfs: ["/tmp:mode=1777", "/var/run/postgresql:mode=1777"]
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, which the server that sets up a new database does not listen on.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, bedside]
      interval: 5s
      start_period: 1m

  # It holds only the ids of waiting jobs, so it keeps nothing on disk. Valkey is Redis under the BSD licence.
  redis:
    <<: *locked-down
    image: valkey/valkey:8
    user: valkey
    command: [valkey-server, --save, "", --requirepass, "${REDIS_PASSWORD:?Set REDIS_PASSWORD in .env}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?Set REDIS_PASSWORD in .env}
    healthcheck:
      test: [CMD-SHELL, "valkey-cli ping | grep -q PONG"]
      interval: 5s

networks:
  backend:
    internal: true

volumes:
  kernels:
  postgres:
