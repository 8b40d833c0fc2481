# A trial: PostgreSQL with the example shop, the proxy, and one sandboxed job. See docs/install.md.
#
#   docker compose up --build

x-rowfence: &rowfence
  read_only: true
  cap_drop: [ALL]
  init: true
  tmpfs: [/tmp]

services:
  database:
    image: postgres:15
    environment:
      POSTGRES_PASSWORD: ${ADMIN_PASSWORD:-trial-admin}
      APP_PASSWORD: ${APP_PASSWORD:-trial-app}
    volumes:
      - database:/var/lib/postgresql/data
      - ./fixtures:/fixtures:ro
      - ./packaging/compose/database.sql:/docker-entrypoint-initdb.d/database.sql:ro
    networks: [private]
    healthcheck:
      # Over TCP, which the server opens only once the fixtures are loaded.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, app, --dbname, shop]
      interval: 2s
      retries: 30

  proxy:
    <<: *rowfence
    build: {context: ., target: proxy}
    environment:
      PGPASSWORD: ${APP_PASSWORD:-trial-app}
    volumes:
      - state:/var/lib/rowfence
      - ./packaging/compose/rowfence.yaml:/etc/rowfence/rowfence.yaml:ro
    networks: [private, default]
    ports: ["127.0.0.1:6543:6543"]
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 15s
    depends_on:
      database: {condition: service_healthy}
    healthcheck:
      test: [CMD, curl, --fail, --silent, "http://127.0.0.1:9543/healthz"]
      interval: 2s
      retries: 30

  # It has no network and no password: it reaches the proxy through a socket in the state volume.
  job:
    <<: *rowfence
    build: {context: ., target: job}
    command: [run, --tenant, "7", --, python3, /job/report.py]
    volumes:
      - state:/var/lib/rowfence
      - ./packaging/compose/rowfence.yaml:/etc/rowfence/rowfence.yaml:ro
      - ./packaging/compose/report.py:/job/report.py:ro
    network_mode: none
    # Docker's default profiles forbid the namespaces and the fresh /proc that a sandbox is made of.
    # The code inside runs under rowfence's own, narrower filter.
    security_opt:
      - no-new-privileges:true
      - seccomp=unconfined
      - apparmor=unconfined
      - systempaths=unconfined
    # A container cannot make cgroups, so these stand in for the sandbox's own limits.
    mem_limit: 512m
    cpus: 1
    pids_limit: 64
    depends_on:
      proxy: {condition: service_healthy}

networks:
  private: {internal: true}

volumes:
  database:
  state:
