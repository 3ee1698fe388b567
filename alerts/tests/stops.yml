rule_files: ["../rules/*.yml"]
evaluation_interval: 1m

tests:
  - name: A receiver is stopped
    interval: 1m
    input_series:
      - series: tlsync_receiver_stopped{job="tlsync",instance="a",stream="orders",receiver="crm"}
        values: 1 1
    alert_rule_test:
      - {alertname: TLSyncStopped, eval_time: 0m, exp_alerts: []}
      - alertname: TLSyncStopped
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: warning, job: tlsync, instance: a, stream: orders, receiver: crm}
            exp_annotations:
              summary: A receiver is told to stop
              description: |-
                crm on orders is told to stop until someone resumes it.
                Monitor page: http://a/?stream=orders&receiver=crm
                Run:
                tlsync status --url http://a orders crm
              command: tlsync status --url http://a orders crm
              monitor_url: http://a/?stream=orders&receiver=crm
              runbook_url: http://a/docs/runbook.md#tlsyncstopped
              runbook: docs/runbook.md#tlsyncstopped

  - name: It is not resumed after the repair
    interval: 1m
    input_series:
      - series: tlsync_receiver_stopped{job="tlsync",instance="a",stream="orders",receiver="crm"}
        values: 1x130
      - series: tlsync_gaps_open{job="tlsync",instance="a",stream="orders",receiver="crm"}
        values: 1x69 0x60
    alert_rule_test:
      - {alertname: TLSyncStopForgotten, eval_time: 129m, exp_alerts: []}
      - alertname: TLSyncStopForgotten
        eval_time: 130m
        exp_alerts:
          - exp_labels: {severity: critical, job: tlsync, instance: a, stream: orders, receiver: crm}
            exp_annotations:
              summary: A stop still stands though no gap is open
              description: |-
                The stop of crm on orders has stood for an hour with no gap. Resume it before retention deletes its queue.
                Monitor page: http://a/?stream=orders&receiver=crm
                Run:
                tlsync status --url http://a orders crm
              command: tlsync status --url http://a orders crm
              monitor_url: http://a/?stream=orders&receiver=crm
              runbook_url: http://a/docs/runbook.md#tlsyncstopforgotten
              runbook: docs/runbook.md#tlsyncstopforgotten

  - name: It is stopped for planned work
    interval: 1m
    input_series:
      - series: tlsync_receiver_stopped{job="tlsync",instance="a",stream="orders",receiver="crm"}
        values: 1x90
      - series: tlsync_gaps_open{job="tlsync",instance="a",stream="orders",receiver="crm"}
        values: 0x90
      - series: tlsync_held{job="tlsync",instance="a",stream="orders"}
        values: 1x90
    alert_rule_test:
      - {alertname: TLSyncStopForgotten, eval_time: 90m, exp_alerts: []}

  - name: Nothing enforces a stop
    interval: 1m
    input_series:
      - series: tlsync_stop_enforced{job="tlsync",instance="a",stream="orders",receiver="crm"}
        values: 0x2
    alert_rule_test:
      - {alertname: TLSyncStopNotEnforced, eval_time: 1m, exp_alerts: []}
      - alertname: TLSyncStopNotEnforced
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, job: tlsync, instance: a, stream: orders, receiver: crm}
            exp_annotations:
              summary: A stop is requested, but not enforced
              description: |-
                No brake or guard has confirmed the stop of crm on orders. It may still be running.
                Monitor page: http://a/?stream=orders&receiver=crm
                Run:
                tlsync status --url http://a orders crm
              command: tlsync status --url http://a orders crm
              monitor_url: http://a/?stream=orders&receiver=crm
              runbook_url: http://a/docs/runbook.md#tlsyncstopnotenforced
              runbook: docs/runbook.md#tlsyncstopnotenforced

  - name: It commits while stopped
    interval: 1m
    input_series:
      - series: tlsync_stop_overrun{job="tlsync",instance="a",stream="orders",receiver="crm"}
        values: 0 1
    alert_rule_test:
      - {alertname: TLSyncStopOverrun, eval_time: 0m, exp_alerts: []}
      - alertname: TLSyncStopOverrun
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: critical, job: tlsync, instance: a, stream: orders, receiver: crm}
            exp_annotations:
              summary: A receiver that was told to stop is still committing
              description: |-
                crm on orders has committed since it was told to stop. Stop it by other means.
                Monitor page: http://a/?stream=orders&receiver=crm
                Run:
                tlsync status --url http://a orders crm
              command: tlsync status --url http://a orders crm
              monitor_url: http://a/?stream=orders&receiver=crm
              runbook_url: http://a/docs/runbook.md#tlsyncstopoverrun
              runbook: docs/runbook.md#tlsyncstopoverrun

  - name: A brake fails
    interval: 1m
    input_series:
      - series: tlsync_brakes_failing{job="tlsync",instance="a",stream="orders",receiver="crm"}
        values: 1 1
    alert_rule_test:
      - {alertname: TLSyncBrakeFailed, eval_time: 0m, exp_alerts: []}
      - alertname: TLSyncBrakeFailed
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: critical, job: tlsync, instance: a, stream: orders, receiver: crm}
            exp_annotations:
              summary: A brake fails to engage or to release
              description: |-
                A brake of crm on orders keeps failing. The sidecar goes on trying.
                Monitor page: http://a/?stream=orders&receiver=crm
                Run:
                tlsync status --url http://a orders crm
              command: tlsync status --url http://a orders crm
              monitor_url: http://a/?stream=orders&receiver=crm
              runbook_url: http://a/docs/runbook.md#tlsyncbrakefailed
              runbook: docs/runbook.md#tlsyncbrakefailed

  - name: A brake fails its check
    interval: 1m
    input_series:
      - series: tlsync_brakes_unready{job="tlsync",instance="a",stream="orders",receiver="crm"}
        values: 1x10
    alert_rule_test:
      - {alertname: TLSyncBrakeUnready, eval_time: 9m, exp_alerts: []}
      - alertname: TLSyncBrakeUnready
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, job: tlsync, instance: a, stream: orders, receiver: crm}
            exp_annotations:
              summary: A brake would fail if it were needed
              description: |-
                A brake of crm on orders fails its routine check.
                Monitor page: http://a/?stream=orders&receiver=crm
                Run:
                tlsync status --url http://a orders crm
              command: tlsync status --url http://a orders crm
              monitor_url: http://a/?stream=orders&receiver=crm
              runbook_url: http://a/docs/runbook.md#tlsyncbrakeunready
              runbook: docs/runbook.md#tlsyncbrakeunready

  - name: Misrouted stops fire once for a sidecar, whatever its streams
    interval: 1m
    input_series:
      - series: tlsync_unmatched_stops_total{job="tlsync",instance="a",stream="orders",reason="no_gap"}
        values: 0+6x10
      - series: tlsync_unmatched_stops_total{job="tlsync",instance="a",stream="stock",reason="no_gap"}
        values: 0+6x10
      - series: tlsync_unmatched_stops_total{job="tlsync",instance="a",stream="orders",reason="unknown_receiver"}
        values: 0+6x10
    alert_rule_test:
      - alertname: TLSyncStopUnmatched
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, job: tlsync, instance: a, reason: no_gap}
            exp_annotations:
              summary: A sidecar keeps getting stops that match nothing
              description: |-
                a is asked to stop a receiver that has no gap there. The receiver that was meant may still be running.
                Monitor page: http://a/
                Run:
                tlsync status --url http://a
              command: tlsync status --url http://a
              monitor_url: http://a/
              runbook_url: http://a/docs/runbook.md#tlsyncstopunmatched
              runbook: docs/runbook.md#tlsyncstopunmatched
          - exp_labels: {severity: warning, job: tlsync, instance: a, reason: unknown_receiver}
            exp_annotations:
              summary: A sidecar keeps getting stops that match nothing
              description: |-
                a is asked to stop a receiver that it does not know. The receiver that was meant may still be running.
                Monitor page: http://a/
                Run:
                tlsync status --url http://a
              command: tlsync status --url http://a
              monitor_url: http://a/
              runbook_url: http://a/docs/runbook.md#tlsyncstopunmatched
              runbook: docs/runbook.md#tlsyncstopunmatched
