external_url: http://127.0.0.1:19638 # As published on the host. The alerts link to it.
tokens: # compose.yml adds TLSYNC_TOKEN, which may resume.
  - {name: alertmanager, file: /run/secrets/alerts, may: [stop]}
kafka:
  bootstrap.servers: kafka:19092
streams:
  - name: orders
    topic: DATA_CHANGE
    receivers:
      # It has no brake, so a stop holds only a receiver that asks /gate/orders/crm.
      - name: crm
        group: kb-consumer-group-1
