# One pod for the receiver and the sidecar. The receiver asks
# http://127.0.0.1:19638/gate/orders/crm whether it may go on.
# It needs a Secret, tlsync, with a token under the key `operator`.
sets:
  crm:
    beside:
      - name: importer
        image: crm-importer # Your receiver's.
    env:
      - name: TLSYNC_TOKEN
        valueFrom: {secretKeyRef: {name: tlsync, key: operator}}
    config:
      kafka:
        bootstrap.servers: kafka:9092
      streams:
        - name: orders
          topic: DATA_CHANGE
          receivers:
            - {name: crm, group: kb-consumer-group-1, stop_on_gap: true}
