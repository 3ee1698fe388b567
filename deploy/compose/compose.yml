# The whole stack on one machine, for a trial.
#
#   docker build --tag tlsync PATH_OF_THE_CHECKOUT
#   printf 'TLSYNC_TOKEN=%s\nALERTS_TOKEN=%s\n' $(openssl rand -hex 16) $(openssl rand -hex 16) >.env
#   docker compose up --detach
name: tlsync

services:
  kafka:
    image: apache/kafka:4.1.0
    ports: ["127.0.0.1:9092:9092"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      # Programs on the host use localhost:9092, and containers kafka:19092.
      KAFKA_LISTENERS: HOST://:9092,STACK://:19092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://localhost:9092,STACK://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,STACK:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: STACK
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    volumes: ["kafka:/var/lib/kafka/data"]
    restart: unless-stopped

  # The sidecar never creates a topic.
  topic:
    image: apache/kafka:4.1.0
    command: >-
      /opt/kafka/bin/kafka-topics.sh --bootstrap-server kafka:19092
      --create --if-not-exists --topic DATA_CHANGE --partitions 1
    depends_on: [kafka]

  tlsync:
    image: tlsync
    pull_policy: never # It is built locally.
    ports: ["127.0.0.1:19638:19638"]
    environment:
      TLSYNC_TOKEN: ${TLSYNC_TOKEN:?see the top of compose.yml}
    secrets: [alerts]
    volumes: ["./tlsync.yml:/etc/tlsync/tlsync.yml:ro", "tlsync:/var/lib/tlsync"]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    depends_on:
      topic: {condition: service_completed_successfully}
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ../../alerts/rules:/etc/prometheus/rules:ro
      - prometheus:/prometheus
    restart: unless-stopped

  alertmanager:
    image: prom/alertmanager:v0.28.1
    ports: ["127.0.0.1:9093:9093"]
    secrets: [alerts]
    volumes:
      - ./alertmanager.yml:/etc/alertmanager/alertmanager.yml:ro
      - alertmanager:/alertmanager
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.1.1
    ports: ["127.0.0.1:3000:3000"]
    environment: # Whoever reaches it may look, and there is no account to log in to.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /var/lib/grafana/dashboards/tlsync/overview.json
    volumes:
      - ../../dashboards/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ../../dashboards/provisioning/datasources:/etc/grafana/provisioning/datasources:ro
      - ../../dashboards:/var/lib/grafana/dashboards/tlsync:ro
    restart: unless-stopped

secrets:
  alerts:
    environment: ALERTS_TOKEN

volumes:
  alertmanager:
  kafka:
  prometheus:
  tlsync:
