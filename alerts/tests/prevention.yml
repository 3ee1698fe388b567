rule_files: ["../rules/*.yml"]
evaluation_interval: 1m

tests:
  - name: A record waits through most of an hour's retention
    interval: 1m
    input_series:
      - series: tlsync_retention_headroom_seconds{job="tlsync",instance="a",stream="orders",receiver="crm"}
        values: 3600-60x60
      - series: tlsync_queue_oldest_timestamp_seconds{job="tlsync",instance="a",stream="orders",receiver="crm"}
        values: 0x60
    alert_rule_test:
      - {alertname: TLSyncRetentionNear, eval_time: 30m, exp_alerts: []}
      - alertname: TLSyncRetentionNear
        eval_time: 31m
        exp_alerts:
          - exp_labels: {severity: warning, job: tlsync, instance: a, stream: orders, receiver: crm}
            exp_annotations:
              summary: A queued record has used up half of its retention
              description: |-
                Kafka may delete the oldest record that waits for crm on orders in 29m 0s.
                Monitor page: http://a/?stream=orders&receiver=crm
                Run:
                tlsync status --url http://a orders crm
              command: tlsync status --url http://a orders crm
              monitor_url: http://a/?stream=orders&receiver=crm
              runbook_url: http://a/docs/runbook.md#tlsyncretentionnear
              runbook: docs/runbook.md#tlsyncretentionnear
      - {alertname: TLSyncRetentionImminent, eval_time: 46m, exp_alerts: []}
      - alertname: TLSyncRetentionImminent
        eval_time: 47m
        exp_alerts:
          - exp_labels: {severity: critical, job: tlsync, instance: a, stream: orders, receiver: crm}
            exp_annotations:
              summary: Retention is about to delete a queued record
              description: |-
                Kafka may delete the oldest record that waits for crm on orders in 13m 0s. Raise the topic's retention now.
                Monitor page: http://a/?stream=orders&receiver=crm
                Run:
                tlsync status --url http://a orders crm
              command: tlsync status --url http://a orders crm
              monitor_url: http://a/?stream=orders&receiver=crm
              runbook_url: http://a/docs/runbook.md#tlsyncretentionimminent
              runbook: docs/runbook.md#tlsyncretentionimminent

  - name: A risk outlasts a doctor run that failed, and ends when it is fixed
    interval: 1m
    input_series:
      - series: tlsync_doctor_risk{job="tlsync",instance="a",stream="orders",check="replication"}
        values: 1x5 stale _ 1x10 0
    alert_rule_test:
      - {alertname: TLSyncLossRisk, eval_time: 14m, exp_alerts: []}
      - alertname: TLSyncLossRisk
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, job: tlsync, instance: a, stream: orders, check: replication}
            exp_annotations:
              summary: A stream is set up in a way that can lose data
              description: |-
                orders can lose data. It fails the check `replication`: a partition has only one replica.
                Monitor page: http://a/?stream=orders
                Run:
                tlsync doctor --url http://a orders
              command: tlsync doctor --url http://a orders
              monitor_url: http://a/?stream=orders
              runbook_url: http://a/docs/runbook.md#tlsynclossrisk
              runbook: docs/runbook.md#tlsynclossrisk
      - {alertname: TLSyncLossRisk, eval_time: 19m, exp_alerts: []}
