# An API node of two processes, and two workers, which share Postgres and an S3 store.
#
#     SOFTMEANS_API_KEYS=... POSTGRES_PASSWORD=... S3_SECRET=... docker compose up --build

x-s3-keys: &s3-keys
  AWS_ACCESS_KEY_ID: softmeans
  AWS_SECRET_ACCESS_KEY: ${S3_SECRET:?choose a secret for the S3 store}

x-shared-settings: &shared-settings
  <<: *s3-keys
  AWS_ENDPOINT: http://s3:8333
  PGPASSWORD: ${POSTGRES_PASSWORD:?choose a password for Postgres}
  SOFTMEANS_API_KEYS: ${SOFTMEANS_API_KEYS:?choose a key}
  SOFTMEANS_DATABASE_URL: postgresql://softmeans@postgres/softmeans
  SOFTMEANS_STORAGE_URL: s3://softmeans

x-node: &node
  build: .
  read_only: true
  cap_drop: [ALL]
  restart: unless-stopped
  depends_on:
    postgres: { condition: service_healthy }
    s3: { condition: service_healthy }

services:
  api:
    <<: *node
    command: [serve, --host, 0.0.0.0, --processes, "2"]
    ports: ["127.0.0.1:8000:8000"]
    environment:
      <<: *shared-settings
      SOFTMEANS_WORKERS: 0

  worker:
    <<: *node
    deploy: { replicas: 2 }
    command: [worker, --host, 0.0.0.0, --port, "8000"] # For its probes and metrics.
    environment: *shared-settings

  postgres:
    image: postgres:18
    restart: unless-stopped
    environment:
      POSTGRES_USER: softmeans
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes: [postgres:/var/lib/postgresql]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, softmeans]
      interval: 2s
      retries: 30

  s3:
    image: chrislusf/seaweedfs:4.18
    restart: unless-stopped
    command: server -dir=/data -ip=127.0.0.1 -s3 -s3.ip.bind=0.0.0.0 -master.telemetry=false
    environment: *s3-keys
    volumes: [s3:/data]
    healthcheck:
      # Makes the bucket if it is missing.
      test: >-
        wget -qO /dev/null http://127.0.0.1:8333/healthz &&
        { echo s3.bucket.list | weed shell | grep -q softmeans ||
        { echo s3.bucket.create -name softmeans | weed shell; false; }; }
      interval: 5s
      retries: 30

volumes:
  postgres:
  s3:
