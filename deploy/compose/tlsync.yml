tokens:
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
