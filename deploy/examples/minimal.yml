# Watches one TL-Sync stream, with no brake. The topic and the group are TL-Sync's defaults.
kafka:
  bootstrap.servers: localhost:9092
streams:
  - name: orders
    topic: DATA_CHANGE
    receivers:
      - name: crm
        group: kb-consumer-group-1
