rule_files: ["../rules/*.yml"]
evaluation_interval: 1m

tests:
  - name: Unreadable records
    interval: 1m
    input_series:
      - series: tlsync_invalid_records_total{job="tlsync",instance="a",stream="orders",reason="truncated"}
        values: 0x19 2
    alert_rule_test:
      - {alertname: TLSyncUnreadableRecords, eval_time: 19m, exp_alerts: []}
      - alertname: TLSyncUnreadableRecords
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job: tlsync, instance: a, stream: orders, reason: truncated}
            exp_annotations:
              summary: A stream carries records that cannot be read
              description: |-
                orders has new unreadable records, about 2 in 15 minutes. One may block a receiver. The reason is `truncated`: a record ends too early.
                Monitor page: http://a/?stream=orders
                Run:
                tlsync status --url http://a orders
              command: tlsync status --url http://a orders
              monitor_url: http://a/?stream=orders
              runbook_url: http://a/docs/runbook.md#tlsyncunreadablerecords
              runbook: docs/runbook.md#tlsyncunreadablerecords

  - name: Duplicates keep coming
    interval: 1m
    input_series:
      - series: tlsync_duplicates_total{job="tlsync",instance="a",stream="orders"}
        values: 0+50x20
      - series: tlsync_changesets_total{job="tlsync",instance="a",stream="orders"}
        values: 0+100x20
      - series: tlsync_gaps_open{job="tlsync",instance="a",stream="orders",receiver="crm"}
        values: 0x20
    alert_rule_test:
      - {alertname: TLSyncDuplicateSurge, eval_time: 10m, exp_alerts: []}
      - alertname: TLSyncDuplicateSurge
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job: tlsync, instance: a, stream: orders}
            exp_annotations:
              summary: A sender keeps sending the same changesets
              description: |-
                Over a fifth of the changesets on orders had come before, about 250 in 5 minutes.
                Monitor page: http://a/?stream=orders
                Run:
                tlsync status --url http://a orders
              command: tlsync status --url http://a orders
              monitor_url: http://a/?stream=orders
              runbook_url: http://a/docs/runbook.md#tlsyncduplicatesurge
              runbook: docs/runbook.md#tlsyncduplicatesurge

  - name: A sender stalls for a short time, and then for good
    interval: 1m
    input_series:
      - series: tlsync_sender_stalled{job="tlsync",instance="a",stream="orders"}
        values: 1x5 0x3 1x10
    alert_rule_test:
      - {alertname: TLSyncSenderStalled, eval_time: 5m, exp_alerts: []}
      - {alertname: TLSyncSenderStalled, eval_time: 15m, exp_alerts: []}
      - alertname: TLSyncSenderStalled
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: critical, job: tlsync, instance: a, stream: orders}
            exp_annotations:
              summary: A sender has work and sends none
              description: |-
                The sender of orders has unsent work and does not move, so its receivers fall behind with empty queues. It may be down or paused, or a changeset may be too large for Kafka.
                Monitor page: http://a/?stream=orders
                Run:
                tlsync status --url http://a orders
              command: tlsync status --url http://a orders
              monitor_url: http://a/?stream=orders
              runbook_url: http://a/docs/runbook.md#tlsyncsenderstalled
              runbook: docs/runbook.md#tlsyncsenderstalled

  - name: Legacy messages
    interval: 1m
    input_series:
      - series: tlsync_legacy_origins{job="tlsync",instance="a",stream="orders"}
        values: 1x15
    alert_rule_test:
      - {alertname: TLSyncLegacyMessages, eval_time: 14m, exp_alerts: []}
      - alertname: TLSyncLegacyMessages
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, job: tlsync, instance: a, stream: orders}
            exp_annotations:
              summary: A sender's messages cannot be checked for loss
              description: |-
                orders carries legacy messages, which name no previous revision. One that never reaches Kafka will not be noticed.
                Monitor page: http://a/?stream=orders
                Run:
                tlsync status --url http://a orders
              command: tlsync status --url http://a orders
              monitor_url: http://a/?stream=orders
              runbook_url: http://a/docs/runbook.md#tlsynclegacymessages
              runbook: docs/runbook.md#tlsynclegacymessages
