rule_files: ["../rules/*.yml"]
evaluation_interval: 1m

tests:
  - name: A receiver that lags pages after 11 minutes, and no longer soon after it has caught up
    interval: 1m
    input_series:
      - series: tlsync_receiver_state{job="tlsync",instance="a",stream="orders",receiver="crm",state="ok"}
        values: 1x59 0x14 1x20
      - series: tlsync_receiver_state{job="tlsync",instance="a",stream="orders",receiver="crm",state="lagging"}
        values: 0x59 1x14 0x20
    alert_rule_test:
      - {alertname: TLSyncFreshnessBurn, eval_time: 69m, exp_alerts: []}
      - alertname: TLSyncFreshnessBurn
        eval_time: 70m
        exp_alerts:
          - exp_labels: {severity: critical, job: tlsync, instance: a, stream: orders, receiver: crm}
            exp_annotations:
              summary: A receiver is stale too often for its freshness objective
              description: |-
                crm on orders spends its error budget for freshness 18 times as fast as the objective allows. Its state is now `lagging`.
                Monitor page: http://a/?stream=orders&receiver=crm
                Run:
                tlsync status --url http://a orders crm
              command: tlsync status --url http://a orders crm
              monitor_url: http://a/?stream=orders&receiver=crm
              runbook_url: http://a/docs/runbook.md#tlsyncfreshnessburn
              runbook: docs/runbook.md#tlsyncfreshnessburn
      - {alertname: TLSyncFreshnessBurn, eval_time: 81m, exp_alerts: []}

  - name: An unknown state is not fresh
    interval: 1m
    input_series:
      - series: tlsync_receiver_state{job="tlsync",instance="a",stream="orders",receiver="crm",state="ok"}
        values: 0x12
      - series: tlsync_receiver_state{job="tlsync",instance="a",stream="orders",receiver="crm",state="unknown"}
        values: 1x12
    alert_rule_test:
      - alertname: TLSyncFreshnessBurn
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: critical, job: tlsync, instance: a, stream: orders, receiver: crm}
            exp_annotations:
              summary: A receiver is stale too often for its freshness objective
              description: |-
                crm on orders spends its error budget for freshness 22 times as fast as the objective allows. Its state is now `unknown`.
                Monitor page: http://a/?stream=orders&receiver=crm
                Run:
                tlsync status --url http://a orders crm
              command: tlsync status --url http://a orders crm
              monitor_url: http://a/?stream=orders&receiver=crm
              runbook_url: http://a/docs/runbook.md#tlsyncfreshnessburn
              runbook: docs/runbook.md#tlsyncfreshnessburn

  - name: One stale minute in ten is too little for the hour's window, and pages by that of six
    interval: 1m
    input_series:
      - series: tlsync_receiver_state{job="tlsync",instance="a",stream="orders",receiver="crm",state="ok"}
        values: 0 1x8 0 1x8 0 1x8 0 1x8 0 1x8 0 1x8 0 1x8 0 1x8 0 1x8 0 1x8 0 1x8 0 1x8 0 1x8 0 1x8 0 1x8 0 1x8 0 1x8 0 1x8 0 1x8 0 1x8 0 1x8 0 1x8 0 1x8 0 1x8 0 1x8
    alert_rule_test:
      - {alertname: TLSyncFreshnessBurn, eval_time: 200m, exp_alerts: []}
      - alertname: TLSyncFreshnessBurn
        eval_time: 215m
        exp_alerts:
          - exp_labels: {severity: critical, job: tlsync, instance: a, stream: orders, receiver: crm}
            exp_annotations:
              summary: A receiver is stale too often for its freshness objective
              description: |-
                crm on orders spends its error budget for freshness 6 times as fast as the objective allows. Its state is now `ok`.
                Monitor page: http://a/?stream=orders&receiver=crm
                Run:
                tlsync status --url http://a orders crm
              command: tlsync status --url http://a orders crm
              monitor_url: http://a/?stream=orders&receiver=crm
              runbook_url: http://a/docs/runbook.md#tlsyncfreshnessburn
              runbook: docs/runbook.md#tlsyncfreshnessburn

  - name: Another receiver's page hides nothing
    interval: 1m
    input_series:
      - series: tlsync_receiver_state{job="tlsync",instance="a",stream="orders",receiver="crm",state="ok"}
        values: 0x12
      - series: tlsync_gaps_open{job="tlsync",instance="a",stream="orders",receiver="erp"}
        values: 1x12
    alert_rule_test:
      - alertname: TLSyncFreshnessBurn
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: critical, job: tlsync, instance: a, stream: orders, receiver: crm}
            exp_annotations:
              summary: A receiver is stale too often for its freshness objective
              description: |-
                crm on orders spends its error budget for freshness 22 times as fast as the objective allows.
                Monitor page: http://a/?stream=orders&receiver=crm
                Run:
                tlsync status --url http://a orders crm
              command: tlsync status --url http://a orders crm
              monitor_url: http://a/?stream=orders&receiver=crm
              runbook_url: http://a/docs/runbook.md#tlsyncfreshnessburn
              runbook: docs/runbook.md#tlsyncfreshnessburn

  - name: A receiver that is still behind an hour after its incident pages again
    interval: 1m
    input_series:
      - series: tlsync_receiver_state{job="tlsync",instance="a",stream="orders",receiver="crm",state="ok"}
        values: 0x100
      - series: tlsync_gaps_open{job="tlsync",instance="a",stream="orders",receiver="crm"}
        values: 1x29 0x70
    alert_rule_test:
      - {alertname: TLSyncFreshnessBurn, eval_time: 89m, exp_alerts: []}
      - alertname: TLSyncFreshnessBurn
        eval_time: 95m
        exp_alerts:
          - exp_labels: {severity: critical, job: tlsync, instance: a, stream: orders, receiver: crm}
            exp_annotations:
              summary: A receiver is stale too often for its freshness objective
              description: |-
                crm on orders spends its error budget for freshness 100 times as fast as the objective allows.
                Monitor page: http://a/?stream=orders&receiver=crm
                Run:
                tlsync status --url http://a orders crm
              command: tlsync status --url http://a orders crm
              monitor_url: http://a/?stream=orders&receiver=crm
              runbook_url: http://a/docs/runbook.md#tlsyncfreshnessburn
              runbook: docs/runbook.md#tlsyncfreshnessburn
