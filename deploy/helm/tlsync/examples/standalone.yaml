# Three pods: one brakes crm, one observes it too, and one watches another stream.
# It needs a Secret, tlsync, with the keys `operator` and `alerts`, each a token.
defaults:
  secret: tlsync
  env:
    - name: TLSYNC_TOKEN
      valueFrom: {secretKeyRef: {name: tlsync, key: operator}}
  config:
    kafka:
      bootstrap.servers: kafka:9092
    tokens:
      - {name: alertmanager, file: /run/secrets/tlsync/alerts, may: [stop]}

sets:
  orders:
    config:
      streams:
        - name: orders
          topic: DATA_CHANGE
          receivers:
            - name: crm
              group: kb-consumer-group-1
              stop_on_gap: true
              brakes:
                - kubernetes: {workload: deployment/crm-importer, replicas: 1}
  orders-observer:
    persistence: {enabled: false}
    config:
      streams:
        - name: orders
          topic: DATA_CHANGE
          receivers:
            - {name: crm, group: kb-consumer-group-1}
  prices:
    config:
      streams:
        - name: prices
          topic: prices
          format: headers
          receivers:
            - {name: warehouse, group: connect-warehouse}

podMonitor: {enabled: true}
prometheusRule: {enabled: true}
dashboards: {enabled: true}
