# A fleet: the API, any number of workers, and PostgreSQL. See docs/deployment.md.
x-spanwise: &spanwise
  build: .
  init: true
  restart: unless-stopped
  volumes:
    - files:/data
  healthcheck:
    test:
      - CMD
      - python
      - -c
      - import urllib.request as r; r.build_opener(r.ProxyHandler({})).open('http://127.0.0.1:8000/ready')
    start_period: 90s
  depends_on:
    postgres:
      condition: service_healthy

x-stores: &stores
  SPANWISE_DATABASE_URL: postgresql://spanwise@postgres/spanwise
  PGPASSWORD: ${POSTGRES_PASSWORD:?choose a password for the database}
  SPANWISE_STORAGE_URL: /data/files

services:
  api:
    <<: *spanwise
    command: spanwise serve --host 0.0.0.0
    stop_grace_period: 75s
    ports:
      - "127.0.0.1:8000:8000"
    environment:
      <<: *stores
      SPANWISE_RUN_JOBS: "false"
      SPANWISE_API_KEYS: ${SPANWISE_API_KEYS:?give at least one owner:key}

  worker:
    <<: *spanwise
    command: spanwise worker --host 0.0.0.0 --port 8000 # for the health check, and Prometheus
    stop_grace_period: 30s
    environment: *stores
    deploy:
      replicas: 2

  postgres:
    image: postgres:18
    restart: unless-stopped
    environment:
      POSTGRES_USER: spanwise
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password for the database}
    volumes:
      - database:/var/lib/postgresql
    healthcheck:
      test: pg_isready --host 127.0.0.1 --username spanwise
      interval: 2s
      retries: 30

volumes:
  files:
  database:
