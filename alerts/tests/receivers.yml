rule_files: ["../rules/*.yml"]
evaluation_interval: 1m

tests:
  - name: Stalled
    interval: 1m
    input_series:
      - series: tlsync_receiver_state{job="tlsync",instance="a",stream="orders",receiver="crm",state="stalled"}
        values: 1 1
      - series: tlsync_receiver_state{job="tlsync",instance="a",stream="orders",receiver="crm",state="absent"}
        values: 0 0
    alert_rule_test:
      - {alertname: TLSyncStalled, eval_time: 0m, exp_alerts: []}
      - alertname: TLSyncStalled
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: critical, job: tlsync, instance: a, stream: orders, receiver: crm}
            exp_annotations:
              summary: A receiver has work and is not committing
              description: |-
                crm on orders is not moving, though no gap is known.
                Monitor page: http://a/?stream=orders&receiver=crm
                Run:
                tlsync status --url http://a orders crm
              command: tlsync status --url http://a orders crm
              monitor_url: http://a/?stream=orders&receiver=crm
              runbook_url: http://a/docs/runbook.md#tlsyncstalled
              runbook: docs/runbook.md#tlsyncstalled

  - name: Absent
    interval: 1m
    input_series:
      - series: tlsync_receiver_state{job="tlsync",instance="a",stream="orders",receiver="crm",state="stalled"}
        values: 0 0
      - series: tlsync_receiver_state{job="tlsync",instance="a",stream="orders",receiver="crm",state="absent"}
        values: 1 1
    alert_rule_test:
      - alertname: TLSyncAbsent
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: critical, job: tlsync, instance: a, stream: orders, receiver: crm}
            exp_annotations:
              summary: A receiver has work and is not running
              description: |-
                Work waits for crm on orders, and its consumer group has no members.
                Monitor page: http://a/?stream=orders&receiver=crm
                Run:
                tlsync status --url http://a orders crm
              command: tlsync status --url http://a orders crm
              monitor_url: http://a/?stream=orders&receiver=crm
              runbook_url: http://a/docs/runbook.md#tlsyncabsent
              runbook: docs/runbook.md#tlsyncabsent
      - {alertname: TLSyncStalled, eval_time: 1m, exp_alerts: []}

  - name: A crash loop is alternately stalled and absent
    interval: 1m
    input_series:
      - series: tlsync_receiver_state{job="tlsync",instance="a",stream="orders",receiver="crm",state="stalled"}
        values: 1 0 1 0
      - series: tlsync_receiver_state{job="tlsync",instance="a",stream="orders",receiver="crm",state="absent"}
        values: 0 1 0 1
    alert_rule_test:
      - alertname: TLSyncStalled
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, job: tlsync, instance: a, stream: orders, receiver: crm}
            exp_annotations:
              summary: A receiver has work and is not committing
              description: |-
                crm on orders is not moving, though no gap is known.
                Monitor page: http://a/?stream=orders&receiver=crm
                Run:
                tlsync status --url http://a orders crm
              command: tlsync status --url http://a orders crm
              monitor_url: http://a/?stream=orders&receiver=crm
              runbook_url: http://a/docs/runbook.md#tlsyncstalled
              runbook: docs/runbook.md#tlsyncstalled
      - {alertname: TLSyncAbsent, eval_time: 3m, exp_alerts: []}

  - name: Lagging
    interval: 1m
    input_series:
      - series: tlsync_receiver_state{job="tlsync",instance="a",stream="orders",receiver="crm",state="lagging"}
        values: 1x10
    alert_rule_test:
      - {alertname: TLSyncLagging, eval_time: 9m, exp_alerts: []}
      - alertname: TLSyncLagging
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, job: tlsync, instance: a, stream: orders, receiver: crm}
            exp_annotations:
              summary: A receiver is moving, but behind
              description: |-
                The queue of crm on orders has been older than its max_age, or longer than its max_depth, for 10 minutes.
                Monitor page: http://a/?stream=orders&receiver=crm
                Run:
                tlsync status --url http://a orders crm
              command: tlsync status --url http://a orders crm
              monitor_url: http://a/?stream=orders&receiver=crm
              runbook_url: http://a/docs/runbook.md#tlsynclagging
              runbook: docs/runbook.md#tlsynclagging

  - name: Unknown
    interval: 1m
    input_series:
      - series: tlsync_receiver_state{job="tlsync",instance="a",stream="orders",receiver="crm",state="unknown"}
        values: 1x10
    alert_rule_test:
      - {alertname: TLSyncUnknown, eval_time: 9m, exp_alerts: []}
      - alertname: TLSyncUnknown
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, job: tlsync, instance: a, stream: orders, receiver: crm}
            exp_annotations:
              summary: A receiver's state stays unknown
              description: |-
                For 10 minutes the sidecar has been unable to tell how crm on orders is doing.
                Monitor page: http://a/?stream=orders&receiver=crm
                Run:
                tlsync status --url http://a orders crm
              command: tlsync status --url http://a orders crm
              monitor_url: http://a/?stream=orders&receiver=crm
              runbook_url: http://a/docs/runbook.md#tlsyncunknown
              runbook: docs/runbook.md#tlsyncunknown

  - name: Dead letters, on a topic or by report
    interval: 1m
    input_series:
      - series: tlsync_dead_letters_total{job="tlsync",instance="a",stream="orders",receiver="crm"}
        values: 4x19 7x20
      - series: tlsync_receiver_dead_letters_total{job="tlsync",instance="a",stream="orders",receiver="bi"}
        values: 0x19 2x20
    alert_rule_test:
      - {alertname: TLSyncDeadLetters, eval_time: 19m, exp_alerts: []}
      - alertname: TLSyncDeadLetters
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job: tlsync, instance: a, stream: orders, receiver: crm}
            exp_annotations:
              summary: A receiver has new dead letters
              description: |-
                crm on orders has new dead letters, about 3 in 15 minutes. Its copy lacks them.
                Monitor page: http://a/?stream=orders&receiver=crm
                Run:
                tlsync status --url http://a orders crm
              command: tlsync status --url http://a orders crm
              monitor_url: http://a/?stream=orders&receiver=crm
              runbook_url: http://a/docs/runbook.md#tlsyncdeadletters
              runbook: docs/runbook.md#tlsyncdeadletters
          - exp_labels: {severity: warning, job: tlsync, instance: a, stream: orders, receiver: bi}
            exp_annotations:
              summary: A receiver has new dead letters
              description: |-
                bi on orders has new dead letters, about 2 in 15 minutes. Its copy lacks them.
                Monitor page: http://a/?stream=orders&receiver=bi
                Run:
                tlsync status --url http://a orders bi
              command: tlsync status --url http://a orders bi
              monitor_url: http://a/?stream=orders&receiver=bi
              runbook_url: http://a/docs/runbook.md#tlsyncdeadletters
              runbook: docs/runbook.md#tlsyncdeadletters
      - {alertname: TLSyncDeadLetters, eval_time: 40m, exp_alerts: []}

  - name: Reconnects
    interval: 1m
    input_series:
      - series: tlsync_receiver_reconnects_total{job="tlsync",instance="a",stream="orders",receiver="crm"}
        values: 0+1x20
    alert_rule_test:
      - {alertname: TLSyncReceiverFlapping, eval_time: 3m, exp_alerts: []}
      - alertname: TLSyncReceiverFlapping
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job: tlsync, instance: a, stream: orders, receiver: crm}
            exp_annotations:
              summary: A receiver keeps losing its connection
              description: |-
                crm on orders reports about 15 reconnects in 15 minutes.
                Monitor page: http://a/?stream=orders&receiver=crm
                Run:
                tlsync status --url http://a orders crm
              command: tlsync status --url http://a orders crm
              monitor_url: http://a/?stream=orders&receiver=crm
              runbook_url: http://a/docs/runbook.md#tlsyncreceiverflapping
              runbook: docs/runbook.md#tlsyncreceiverflapping
