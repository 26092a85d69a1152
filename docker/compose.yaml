# Start it with docker/up, which makes the passwords and the first key. See docs/docker.md.
name: earmark

x-service: &service
  restart: unless-stopped
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: local # It rotates, which the default does not.

x-earmark: &earmark
  <<: *service
  image: earmark
  pull_policy: never
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  networks: [default, store]
  volumes: ["models:/models", "data:/data"]
  stop_grace_period: 30s # A server drains for up to 20 s.
  depends_on:
    postgres:
      condition: service_healthy
  environment:
    EARMARK_DATA: postgresql://earmark@postgres/earmark
    PGPASSWORD: ${POSTGRES_PASSWORD:?run docker/up, which makes the passwords}
    # Prometheus sends a service's name as its Host.
    EARMARK_ALLOWED_HOSTS: '["earmark-1", "earmark-2", "${PUBLIC_HOST:-localhost}"]'

services:
  postgres:
    <<: *service
    image: postgres:17
    networks: [store]
    volumes: ["postgres:/var/lib/postgresql/data"]
    shm_size: 256mb
    environment:
      POSTGRES_USER: earmark
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run docker/up, which makes the passwords}
      POSTGRES_INITDB_ARGS: --encoding=UTF8
    healthcheck:
      # Over TCP, since the passing server that creates the database answers on the socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=earmark]
      interval: 3s
      start_period: 1m

  earmark-1:
    <<: *earmark
    build:
      context: ..
      dockerfile: docker/Dockerfile
    ports: ["127.0.0.1:8765:8765"]

  earmark-2:
    <<: *earmark
    ports: ["127.0.0.1:8766:8765"]

  # For commands, as in: docker compose run --rm cli keys list
  cli:
    <<: *earmark
    profiles: [cli]
    command: [--help]
    restart: "no"
    logging:
      driver: none # It prints keys and memories.

  prometheus:
    <<: *service
    image: prom/prometheus:v3.5.0
    cap_drop: [ALL]
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]

  grafana:
    <<: *service
    image: grafana/grafana:12.1.0
    cap_drop: [ALL]
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./grafana/datasources:/etc/grafana/provisioning/datasources:ro
      - ./grafana/dashboards:/etc/grafana/provisioning/dashboards:ro
      - grafana:/var/lib/grafana
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?run docker/up, which makes the passwords}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/provisioning/dashboards/earmark.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"

networks:
  store:
    internal: true

volumes:
  data:
  grafana:
  models:
  postgres:
  prometheus:
