rule_files: ["../rules/*.yml"]
evaluation_interval: 1m

tests:
  - name: A gap fires at once, and keeps its labels as it widens
    interval: 1m
    input_series:
      - series: tlsync_gaps_open{job="tlsync",instance="a",stream="orders",receiver="crm"}
        values: 0 1 1 0
      - series: tlsync_held{job="tlsync",instance="a",stream="orders"}
        values: 0x3
      - series: tlsync_gap_after_revision{job="tlsync",instance="a",stream="orders",receiver="crm",origin="-5"}
        values: _ 12000007 12000007 stale
      - series: tlsync_gap_through_revision{job="tlsync",instance="a",stream="orders",receiver="crm",origin="-5"}
        values: _ 12000009 12000040 stale
    alert_rule_test:
      - {alertname: TLSyncGap, eval_time: 0m, exp_alerts: []}
      - alertname: TLSyncGap
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: critical, action: stop-receiver, job: tlsync, instance: a, stream: orders, receiver: crm}
            exp_annotations:
              summary: Changesets were lost on their way to a receiver
              description: |-
                crm on orders has a gap from origin -5, after revision 12000007 through 12000009.
                Monitor page: http://a/?stream=orders&receiver=crm
                Run:
                tlsync recover --url http://a orders crm
              command: tlsync recover --url http://a orders crm
              monitor_url: http://a/?stream=orders&receiver=crm
              runbook_url: http://a/docs/runbook.md#tlsyncgap
              runbook: docs/runbook.md#tlsyncgap
      - alertname: TLSyncGap
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, action: stop-receiver, job: tlsync, instance: a, stream: orders, receiver: crm}
            exp_annotations:
              summary: Changesets were lost on their way to a receiver
              description: |-
                crm on orders has a gap from origin -5, after revision 12000007 through 12000040.
                Monitor page: http://a/?stream=orders&receiver=crm
                Run:
                tlsync recover --url http://a orders crm
              command: tlsync recover --url http://a orders crm
              monitor_url: http://a/?stream=orders&receiver=crm
              runbook_url: http://a/docs/runbook.md#tlsyncgap
              runbook: docs/runbook.md#tlsyncgap
      - {alertname: TLSyncGap, eval_time: 3m, exp_alerts: []}

  - name: A gap with no known revisions
    interval: 1m
    input_series:
      - series: tlsync_gaps_open{job="tlsync",instance="a",stream="orders",receiver="crm"}
        values: 1
    alert_rule_test:
      - alertname: TLSyncGap
        eval_time: 0m
        exp_alerts:
          - exp_labels: {severity: critical, action: stop-receiver, job: tlsync, instance: a, stream: orders, receiver: crm}
            exp_annotations:
              summary: Changesets were lost on their way to a receiver
              description: |-
                crm on orders has a gap whose revisions the metrics cannot give.
                Monitor page: http://a/?stream=orders&receiver=crm
                Run:
                tlsync recover --url http://a orders crm
              command: tlsync recover --url http://a orders crm
              monitor_url: http://a/?stream=orders&receiver=crm
              runbook_url: http://a/docs/runbook.md#tlsyncgap
              runbook: docs/runbook.md#tlsyncgap

  - name: Revisions that a float would round are not printed
    interval: 1m
    input_series:
      - series: tlsync_gaps_open{job="tlsync",instance="a",stream="orders",receiver="crm"}
        values: 1
      - series: tlsync_gap_after_revision{job="tlsync",instance="a",stream="orders",receiver="crm",origin="-5"}
        values: 7
      - series: tlsync_gap_through_revision{job="tlsync",instance="a",stream="orders",receiver="crm",origin="-5"}
        values: 9007199254740993
    alert_rule_test:
      - alertname: TLSyncGap
        eval_time: 0m
        exp_alerts:
          - exp_labels: {severity: critical, action: stop-receiver, job: tlsync, instance: a, stream: orders, receiver: crm}
            exp_annotations:
              summary: Changesets were lost on their way to a receiver
              description: |-
                crm on orders has a gap whose revisions the metrics cannot give.
                Monitor page: http://a/?stream=orders&receiver=crm
                Run:
                tlsync recover --url http://a orders crm
              command: tlsync recover --url http://a orders crm
              monitor_url: http://a/?stream=orders&receiver=crm
              runbook_url: http://a/docs/runbook.md#tlsyncgap
              runbook: docs/runbook.md#tlsyncgap

  - name: Two gaps, of which one begins the chain
    interval: 1m
    input_series:
      - series: tlsync_gaps_open{job="tlsync",instance="a",stream="orders",receiver="crm"}
        values: 2
      - series: tlsync_gap_after_revision{job="tlsync",instance="a",stream="orders",receiver="crm",origin="-5"}
        values: -1
      - series: tlsync_gap_through_revision{job="tlsync",instance="a",stream="orders",receiver="crm",origin="-5"}
        values: 9
    alert_rule_test:
      - alertname: TLSyncGap
        eval_time: 0m
        exp_alerts:
          - exp_labels: {severity: critical, action: stop-receiver, job: tlsync, instance: a, stream: orders, receiver: crm}
            exp_annotations:
              summary: Changesets were lost on their way to a receiver
              description: |-
                crm on orders has a gap from origin -5, from its first revision through 9. There are 2 open gaps in all.
                Monitor page: http://a/?stream=orders&receiver=crm
                Run:
                tlsync recover --url http://a orders crm
              command: tlsync recover --url http://a orders crm
              monitor_url: http://a/?stream=orders&receiver=crm
              runbook_url: http://a/docs/runbook.md#tlsyncgap
              runbook: docs/runbook.md#tlsyncgap

  - name: Sidecars that use the same names keep their own revisions and holds
    interval: 1m
    input_series:
      - series: tlsync_gaps_open{job="tlsync",instance="a",stream="orders",receiver="crm"}
        values: 1 1
      - series: tlsync_held{job="tlsync",instance="a",stream="orders"}
        values: 0 1
      - series: tlsync_gap_after_revision{job="tlsync",instance="a",stream="orders",receiver="crm",origin="-5"}
        values: 7 7
      - series: tlsync_gap_through_revision{job="tlsync",instance="a",stream="orders",receiver="crm",origin="-5"}
        values: 9 9
      - series: tlsync_gaps_open{job="tlsync",instance="b",stream="orders",receiver="crm"}
        values: 1 1
      - series: tlsync_held{job="tlsync",instance="b",stream="orders"}
        values: 0 0
      - series: tlsync_gap_after_revision{job="tlsync",instance="b",stream="orders",receiver="crm",origin="-5"}
        values: 70 70
      - series: tlsync_gap_through_revision{job="tlsync",instance="b",stream="orders",receiver="crm",origin="-5"}
        values: 90 90
    alert_rule_test:
      - alertname: TLSyncGap
        eval_time: 0m
        exp_alerts:
          - exp_labels: {severity: critical, action: stop-receiver, job: tlsync, instance: a, stream: orders, receiver: crm}
            exp_annotations:
              summary: Changesets were lost on their way to a receiver
              description: |-
                crm on orders has a gap from origin -5, after revision 7 through 9.
                Monitor page: http://a/?stream=orders&receiver=crm
                Run:
                tlsync recover --url http://a orders crm
              command: tlsync recover --url http://a orders crm
              monitor_url: http://a/?stream=orders&receiver=crm
              runbook_url: http://a/docs/runbook.md#tlsyncgap
              runbook: docs/runbook.md#tlsyncgap
          - exp_labels: {severity: critical, action: stop-receiver, job: tlsync, instance: b, stream: orders, receiver: crm}
            exp_annotations:
              summary: Changesets were lost on their way to a receiver
              description: |-
                crm on orders has a gap from origin -5, after revision 70 through 90.
                Monitor page: http://b/?stream=orders&receiver=crm
                Run:
                tlsync recover --url http://b orders crm
              command: tlsync recover --url http://b orders crm
              monitor_url: http://b/?stream=orders&receiver=crm
              runbook_url: http://b/docs/runbook.md#tlsyncgap
              runbook: docs/runbook.md#tlsyncgap
      - alertname: TLSyncGap
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: critical, action: stop-receiver, job: tlsync, instance: b, stream: orders, receiver: crm}
            exp_annotations:
              summary: Changesets were lost on their way to a receiver
              description: |-
                crm on orders has a gap from origin -5, after revision 70 through 90.
                Monitor page: http://b/?stream=orders&receiver=crm
                Run:
                tlsync recover --url http://b orders crm
              command: tlsync recover --url http://b orders crm
              monitor_url: http://b/?stream=orders&receiver=crm
              runbook_url: http://b/docs/runbook.md#tlsyncgap
              runbook: docs/runbook.md#tlsyncgap

  - name: A hold puts off the stop until it ends
    interval: 1m
    input_series:
      - series: tlsync_gaps_open{job="tlsync",instance="a",stream="orders",receiver="crm"}
        values: 1 1
      - series: tlsync_held{job="tlsync",instance="a",stream="orders"}
        values: 1 0
    alert_rule_test:
      - {alertname: TLSyncGap, eval_time: 0m, exp_alerts: []}
      - alertname: TLSyncGapHeld
        eval_time: 0m
        exp_alerts:
          - exp_labels: {severity: warning, job: tlsync, instance: a, stream: orders, receiver: crm}
            exp_annotations:
              summary: A gap is open during a hold
              description: |-
                crm on orders has a gap, and will be told to stop if it is still open when the hold ends.
                Monitor page: http://a/?stream=orders&receiver=crm
                Run:
                tlsync recover --url http://a orders crm
              command: tlsync recover --url http://a orders crm
              monitor_url: http://a/?stream=orders&receiver=crm
              runbook_url: http://a/docs/runbook.md#tlsyncgapheld
              runbook: docs/runbook.md#tlsyncgapheld
      - alertname: TLSyncGap
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: critical, action: stop-receiver, job: tlsync, instance: a, stream: orders, receiver: crm}
            exp_annotations:
              summary: Changesets were lost on their way to a receiver
              description: |-
                crm on orders has a gap whose revisions the metrics cannot give.
                Monitor page: http://a/?stream=orders&receiver=crm
                Run:
                tlsync recover --url http://a orders crm
              command: tlsync recover --url http://a orders crm
              monitor_url: http://a/?stream=orders&receiver=crm
              runbook_url: http://a/docs/runbook.md#tlsyncgap
              runbook: docs/runbook.md#tlsyncgap
      - {alertname: TLSyncGapHeld, eval_time: 1m, exp_alerts: []}

  - name: A gap is passed
    interval: 1m
    input_series:
      - series: tlsync_gaps_passed{job="tlsync",instance="a",stream="orders",receiver="crm"}
        values: 0 1
    alert_rule_test:
      - {alertname: TLSyncGapPassed, eval_time: 0m, exp_alerts: []}
      - alertname: TLSyncGapPassed
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: critical, job: tlsync, instance: a, stream: orders, receiver: crm}
            exp_annotations:
              summary: A receiver went on without the lost changesets
              description: |-
                crm on orders has gone past a gap, so its copy is wrong. Unless it is idempotent, sending again is not enough to repair it.
                Monitor page: http://a/?stream=orders&receiver=crm
                Run:
                tlsync recover --url http://a orders crm
              command: tlsync recover --url http://a orders crm
              monitor_url: http://a/?stream=orders&receiver=crm
              runbook_url: http://a/docs/runbook.md#tlsyncgappassed
              runbook: docs/runbook.md#tlsyncgappassed

  - name: A blind spot lasts
    interval: 1m
    input_series:
      - series: tlsync_blind_spots_open{job="tlsync",instance="a",stream="orders"}
        values: 1x5
    alert_rule_test:
      - {alertname: TLSyncBlindSpot, eval_time: 4m, exp_alerts: []}
      - alertname: TLSyncBlindSpot
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, job: tlsync, instance: a, stream: orders}
            exp_annotations:
              summary: Part of a stream could not be checked
              description: |-
                The sidecar cannot tell whether a part of orders reached its receivers. Nothing is stopped.
                Monitor page: http://a/?stream=orders
                Run:
                tlsync status --url http://a orders
              command: tlsync status --url http://a orders
              monitor_url: http://a/?stream=orders
              runbook_url: http://a/docs/runbook.md#tlsyncblindspot
              runbook: docs/runbook.md#tlsyncblindspot

  - name: A gap's page outlasts a crash of its sidecar, and ends with the gap
    interval: 1m
    input_series:
      - series: up{job="tlsync",instance="a"}
        values: 1 0 0 0 1 1
      - series: tlsync_gaps_open{job="tlsync",instance="a",stream="orders",receiver="crm"}
        values: 1 stale _ _ 1 0
      - series: tlsync_gaps_passed{job="tlsync",instance="a",stream="orders",receiver="crm"}
        values: 1 stale _ _ 1 0
    promql_expr_test:
      - expr: count(count_over_time(ALERTS{alertname=~"TLSyncGap.*"}[270s]) == 5)
        eval_time: 4m
        exp_samples: [{labels: "{}", value: 2}]
      - {expr: 'ALERTS{alertname=~"TLSyncGap.*"}', eval_time: 5m, exp_samples: []}
