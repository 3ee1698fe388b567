rule_files: ["../rules/*.yml"]
evaluation_interval: 1m

tests:
  - name: A vault that is full, and then still lacks what came meanwhile
    interval: 1m
    input_series:
      - series: tlsync_vault_up{job="tlsync",instance="a",stream="orders"}
        values: 1 0 0 0 1x10
      - series: tlsync_vault_uncovered_records{job="tlsync",instance="a",stream="orders"}
        values: 0 0 50x5 0x5
    alert_rule_test:
      - {alertname: TLSyncVaultNotCovering, eval_time: 5m, exp_alerts: []}
      - alertname: TLSyncVaultNotCovering
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, job: tlsync, instance: a, stream: orders}
            exp_annotations:
              summary: A vault no longer holds all that is uncommitted
              description: |-
                If Kafka lost records of orders now, the vault could not give all of them back. It lacks records that a receiver has yet to commit.
                Monitor page: http://a/?stream=orders
                Run:
                tlsync vault status --url http://a orders
              command: tlsync vault status --url http://a orders
              monitor_url: http://a/?stream=orders
              runbook_url: http://a/docs/runbook.md#tlsyncvaultnotcovering
              runbook: docs/runbook.md#tlsyncvaultnotcovering
      - {alertname: TLSyncVaultNotCovering, eval_time: 8m, exp_alerts: []}

  - name: An automatic repair that gives up pages
    interval: 1m
    input_series:
      - series: tlsync_gaps_open{job="tlsync",instance="a",stream="orders",receiver="crm"}
        values: 1 1
      - series: tlsync_receiver_repairing{job="tlsync",instance="a",stream="orders",receiver="crm"}
        values: 1 0
      - series: tlsync_repair_failed{job="tlsync",instance="a",stream="orders"}
        values: 0 1
    promql_expr_test:
      - expr: count(ALERTS{alertname="TLSyncGap"})
        eval_time: 0m
        exp_samples: []
      - expr: count(ALERTS{alertname="TLSyncGap"})
        eval_time: 1m
        exp_samples: [{value: 1}]
    alert_rule_test:
      - alertname: TLSyncRepairFailed
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: critical, job: tlsync, instance: a, stream: orders}
            exp_annotations:
              summary: An automatic repair could not finish
              description: |-
                A repair of orders was refused or broke off, and a receiver still has its gap or its stop.
                Monitor page: http://a/?stream=orders
                Run:
                tlsync status --url http://a orders
              command: tlsync status --url http://a orders
              monitor_url: http://a/?stream=orders
              runbook_url: http://a/docs/runbook.md#tlsyncrepairfailed
              runbook: docs/runbook.md#tlsyncrepairfailed

  - name: A relay is restarted, and later stays away
    interval: 1m
    input_series:
      - series: tlsync_silent_outboxes{job="tlsync",instance="a",stream="orders"}
        values: 1x3 0 1x12
    alert_rule_test:
      - {alertname: TLSyncRelaySilent, eval_time: 14m, exp_alerts: []}
      - alertname: TLSyncRelaySilent
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, job: tlsync, instance: a, stream: orders}
            exp_annotations:
              summary: The relay of an outbox is not heard
              description: |-
                An outbox of orders may hold records that are not sent, and could not send lost ones again. Check that its relay runs.
                Monitor page: http://a/?stream=orders
                Run:
                tlsync status --url http://a orders
              command: tlsync status --url http://a orders
              monitor_url: http://a/?stream=orders
              runbook_url: http://a/docs/runbook.md#tlsyncrelaysilent
              runbook: docs/runbook.md#tlsyncrelaysilent
