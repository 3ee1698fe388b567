rule_files: ["../rules/*.yml"]
evaluation_interval: 1m

tests:
  - name: A migration alters two tables of three
    interval: 1m
    input_series:
      - series: tlsync_schema_changes_total{job="tlsync",instance="a",stream="orders",table="a"}
        values: 0x19 1x20
      - series: tlsync_schema_changes_total{job="tlsync",instance="a",stream="orders",table="b"}
        values: 3x19 5x20
      - series: tlsync_schema_changes_total{job="tlsync",instance="a",stream="orders",table="c"}
        values: 1x40
    alert_rule_test:
      - {alertname: TLSyncSchemaChanged, eval_time: 19m, exp_alerts: []}
      - alertname: TLSyncSchemaChanged
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job: tlsync, instance: a, stream: orders}
            exp_annotations:
              summary: A table's schema has changed at the source
              description: |-
                The schema of 2 of the tables on orders changed in the last 15 minutes. A receiver may reject the new rows, or drop a column. The table with the most is b.
                Monitor page: http://a/?stream=orders
                Run:
                tlsync status --url http://a orders
              command: tlsync status --url http://a orders
              monitor_url: http://a/?stream=orders
              runbook_url: http://a/docs/runbook.md#tlsyncschemachanged
              runbook: docs/runbook.md#tlsyncschemachanged
      - {alertname: TLSyncSchemaChanged, eval_time: 36m, exp_alerts: []}

  - name: A change comes late
    interval: 1m
    input_series:
      - series: tlsync_disorder_total{job="tlsync",instance="a",stream="orders",table="a"}
        values: 0x19 1
    alert_rule_test:
      - {alertname: TLSyncDisorder, eval_time: 19m, exp_alerts: []}
      - alertname: TLSyncDisorder
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job: tlsync, instance: a, stream: orders}
            exp_annotations:
              summary: Changes arrive out of order
              description: |-
                In 1 of the tables on orders, a change came after a later one. A receiver may have overwritten a row with an older one. The table with the most is a.
                Monitor page: http://a/?stream=orders
                Run:
                tlsync status --url http://a orders
              command: tlsync status --url http://a orders
              monitor_url: http://a/?stream=orders
              runbook_url: http://a/docs/runbook.md#tlsyncdisorder
              runbook: docs/runbook.md#tlsyncdisorder

  - name: Another format
    interval: 1m
    input_series:
      - series: tlsync_wrong_format{job="tlsync",instance="a",stream="orders",looks_like="debezium"}
        values: 1x5
    alert_rule_test:
      - {alertname: TLSyncWrongFormat, eval_time: 4m, exp_alerts: []}
      - alertname: TLSyncWrongFormat
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, job: tlsync, instance: a, stream: orders, looks_like: debezium}
            exp_annotations:
              summary: A stream is not in its configured format
              description: |-
                The records of orders look like debezium. Until its format says so, they are not checked.
                Monitor page: http://a/?stream=orders
                Run:
                tlsync status --url http://a orders
              command: tlsync status --url http://a orders
              monitor_url: http://a/?stream=orders
              runbook_url: http://a/docs/runbook.md#tlsyncwrongformat
              runbook: docs/runbook.md#tlsyncwrongformat
