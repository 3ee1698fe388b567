# Kafka with a login, a receiver's own checkpoint, and stops that come from Alertmanager.
# It needs KAFKA_PASSWORD and DB_PASSWORD, and the two tokens' files.
# `tlsync init DIR --config FILE` writes the files of Prometheus and Alertmanager for it.
listen: 127.0.0.1:19638
state: /var/lib/tlsync/tlsync.db
tokens:
  - {name: alertmanager, file: /run/secrets/alerts, may: [stop]}
  - {name: operator, file: /run/secrets/operator, may: [operate]} # To resume and repair.
kafka:
  bootstrap.servers: kafka-1:9093,kafka-2:9093
  security.protocol: SASL_SSL
  sasl.mechanism: SCRAM-SHA-512
  sasl.username: tlsync
  sasl.password: ${KAFKA_PASSWORD}
streams:
  - name: orders
    topic: DATA_CHANGE
    receivers:
      - name: crm
        group: kb-consumer-group-1
        max_age: 5m
        dead_letter_topic: DATA_CHANGE-dlt
        checkpoint:
          sql: postgresql+psycopg://monitor:${DB_PASSWORD}@db/crm
        brakes:
          - command:
              stop: [systemctl, --no-ask-password, stop, crm-importer.service]
              resume: [systemctl, --no-ask-password, start, crm-importer.service]
              timeout: 2m
  - name: prices
    topic: prices
    format: headers
    receivers:
      - name: warehouse
        group: connect-warehouse
        brakes:
          - http: # Kafka Connect
              stop: http://connect:8083/connectors/warehouse/pause
              resume: http://connect:8083/connectors/warehouse/resume
