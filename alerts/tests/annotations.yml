# The URL, the quoting of names, and the causes that a description looks up.
rule_files: ["../rules/*.yml"]
evaluation_interval: 1m

tests:
  - name: A gap gives each cause, and a new URL or cause does not make it a new alert
    interval: 1m
    input_series:
      - series: tlsync_gaps_open{job="tlsync",instance="a",stream="orders",receiver="crm"}
        values: 1 2
      - series: tlsync_url_info{job="tlsync",instance="a",stream="orders",url="https://ops.example.com/tlsync"}
        values: 1 stale
      - series: tlsync_url_info{job="tlsync",instance="a",stream="orders",url="http://[::1]:19638"}
        values: _ 1
      - series: tlsync_gap_opened_timestamp_seconds{job="tlsync",instance="a",stream="orders",receiver="crm",cause="deleted"}
        values: 1798612400.5x1
      - series: tlsync_gap_opened_timestamp_seconds{job="tlsync",instance="a",stream="orders",receiver="crm",cause="missing"}
        values: _ 1798612460
      - series: tlsync_gap_in_vault{job="tlsync",instance="a",stream="orders",receiver="crm"}
        values: 1 0
    alert_rule_test:
      - alertname: TLSyncGap
        eval_time: 0m
        exp_alerts:
          - exp_labels: {severity: critical, action: stop-receiver, job: tlsync, instance: a, stream: orders, receiver: crm}
            exp_annotations:
              summary: Changesets were lost on their way to a receiver
              description: |-
                crm on orders has a gap whose revisions the metrics cannot give. The cause is `deleted`: Kafka deleted or truncated records that the receiver had not committed. It was found at 2026-12-30 06:33:20 +0000 UTC. The vault holds all that is needed.
                Monitor page: https://ops.example.com/tlsync/?stream=orders&receiver=crm
                Run:
                tlsync recover --url https://ops.example.com/tlsync orders crm
              command: tlsync recover --url https://ops.example.com/tlsync orders crm
              monitor_url: https://ops.example.com/tlsync/?stream=orders&receiver=crm
              runbook_url: https://ops.example.com/tlsync/docs/runbook.md#tlsyncgap
              runbook: docs/runbook.md#tlsyncgap
      - alertname: TLSyncGap
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: critical, action: stop-receiver, job: tlsync, instance: a, stream: orders, receiver: crm}
            exp_annotations:
              summary: Changesets were lost on their way to a receiver
              description: |-
                crm on orders has a gap whose revisions the metrics cannot give. There are 2 open gaps in all. The cause is `deleted`: Kafka deleted or truncated records that the receiver had not committed. It was found at 2026-12-30 06:33:20 +0000 UTC. The cause is `missing`: the sender's changesets never reached the topic. It was found at 2026-12-30 06:34:20 +0000 UTC. The vault does not hold all that is needed.
                Monitor page: http://[::1]:19638/?stream=orders&receiver=crm
                Run:
                tlsync recover --url 'http://[::1]:19638' orders crm
              command: tlsync recover --url 'http://[::1]:19638' orders crm
              monitor_url: http://[::1]:19638/?stream=orders&receiver=crm
              runbook_url: http://[::1]:19638/docs/runbook.md#tlsyncgap
              runbook: docs/runbook.md#tlsyncgap

  - name: Names that a shell, a URL or the command would misread
    interval: 1m
    input_series:
      - series: tlsync_gaps_open{job="tlsync",instance="a",stream="eu/orders & co",receiver="-it's $(id) `x` \"é\" \\ %s"}
        values: 1
      - series: tlsync_gap_opened_timestamp_seconds{job="tlsync",instance="a",stream="eu/orders & co",receiver="-it's $(id) `x` \"é\" \\ %s",cause="reset"}
        values: 1798612400
    alert_rule_test:
      - alertname: TLSyncGap
        eval_time: 0m
        exp_alerts:
          - exp_labels: {severity: critical, action: stop-receiver, job: tlsync, instance: a, stream: eu/orders & co, receiver: '-it''s $(id) `x` "é" \ %s'}
            exp_annotations:
              summary: Changesets were lost on their way to a receiver
              description: |-
                -it's $(id) `x` "é" \ %s on eu/orders & co has a gap whose revisions the metrics cannot give. The cause is `reset`: the topic was recreated while records waited for the receiver. It was found at 2026-12-30 06:33:20 +0000 UTC.
                Monitor page: http://a/?stream=eu%2Forders+%26+co&receiver=-it%27s+%24%28id%29+%60x%60+%22%C3%A9%22+%5C+%25s
                Run:
                tlsync recover --url http://a -- 'eu/orders & co' '-it'\''s $(id) `x` "é" \ %s'
              command: tlsync recover --url http://a -- 'eu/orders & co' '-it'\''s $(id) `x` "é" \ %s'
              monitor_url: http://a/?stream=eu%2Forders+%26+co&receiver=-it%27s+%24%28id%29+%60x%60+%22%C3%A9%22+%5C+%25s
              runbook_url: http://a/docs/runbook.md#tlsyncgap
              runbook: docs/runbook.md#tlsyncgap

  - name: The leader's URL is given, and the last one seen once both replicas have been down for hours
    interval: 1m
    input_series:
      - series: up{job="tlsync",instance="set",replica="a"}
        values: 1 0x130
      - series: up{job="tlsync",instance="set",replica="b"}
        values: 1 1 0x130
      - series: tlsync_url_info{job="tlsync",instance="set",replica="a",stream="orders",url="http://a:19638"}
        values: 1 stale
      - series: tlsync_url_info{job="tlsync",instance="set",replica="b",stream="",url="http://b:19638"}
        values: 1 1 stale
      - series: tlsync_gaps_passed{job="tlsync",instance="set",replica="a",stream="orders",receiver="crm"}
        values: 1 stale
    alert_rule_test:
      - alertname: TLSyncGapPassed
        eval_time: 0m
        exp_alerts:
          - exp_labels: {severity: critical, job: tlsync, instance: set, stream: orders, receiver: crm}
            exp_annotations:
              summary: A receiver went on without the lost changesets
              description: |-
                crm on orders has gone past a gap, so its copy is wrong. Unless it is idempotent, sending again is not enough to repair it.
                Monitor page: http://a:19638/?stream=orders&receiver=crm
                Run:
                tlsync recover --url http://a:19638 orders crm
              command: tlsync recover --url http://a:19638 orders crm
              monitor_url: http://a:19638/?stream=orders&receiver=crm
              runbook_url: http://a:19638/docs/runbook.md#tlsyncgappassed
              runbook: docs/runbook.md#tlsyncgappassed
      - alertname: TLSyncExporterDown
        eval_time: 2h
        exp_alerts:
          - exp_labels: {severity: critical, job: tlsync, instance: set}
            exp_annotations:
              summary: A sidecar does not answer
              description: |-
                Prometheus gets no metrics from set, so a gap on its streams would page no one. If the command gets an answer, Prometheus's Targets page or the collector's log has the error. If not, read the end of the sidecar's log, and start it again with the same state. The links work only while the sidecar runs; `tlsync init DIR` writes the runbook to DIR/docs.
                Monitor page: http://b:19638/
                Run:
                tlsync status --url http://b:19638
              command: tlsync status --url http://b:19638
              monitor_url: http://b:19638/
              runbook_url: http://b:19638/docs/runbook.md#tlsyncexporterdown
              runbook: docs/runbook.md#tlsyncexporterdown

  - name: A sidecar that is no target any more keeps its URL in the alerts, and not in the records
    interval: 1m
    input_series:
      - series: up{job="tlsync",instance="a"}
        values: 1 stale
      - series: tlsync_up{job="tlsync",instance="a",stream="orders"}
        values: 1 stale
      - series: tlsync_url_info{job="tlsync",instance="a",stream="orders",url="https://ops.example.com/tlsync"}
        values: 1 stale
    alert_rule_test:
      - alertname: TLSyncExporterGone
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, job: tlsync, stream: orders}
            exp_annotations:
              summary: A stream is no longer watched
              description: |-
                No sidecar of the job tlsync reports orders any more. Look at the latest deployment, and bring back the sidecar or the stream's configuration. This alert ends an hour after the last report, whether or not one is back. The links work only while the sidecar runs; `tlsync init DIR` writes the runbook to DIR/docs.
                Monitor page: https://ops.example.com/tlsync/?stream=orders
                Run:
                tlsync status --url https://ops.example.com/tlsync orders
              command: tlsync status --url https://ops.example.com/tlsync orders
              monitor_url: https://ops.example.com/tlsync/?stream=orders
              runbook_url: https://ops.example.com/tlsync/docs/runbook.md#tlsyncexportergone
              runbook: docs/runbook.md#tlsyncexportergone
      - alertname: TLSyncNoExporter
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: Prometheus knows of no sidecar
              description: |-
                No job with "tlsync" in its name has a target, and no sidecar pushes, so no stream is watched. Open Prometheus's Targets page. Bring the sidecars back, or put "tlsync" in the name of their job. The links work only while the sidecar runs; `tlsync init DIR` writes the runbook to DIR/docs.
                Monitor page: https://ops.example.com/tlsync/
                Run:
                tlsync status --url https://ops.example.com/tlsync
              command: tlsync status --url https://ops.example.com/tlsync
              monitor_url: https://ops.example.com/tlsync/
              runbook_url: https://ops.example.com/tlsync/docs/runbook.md#tlsyncnoexporter
              runbook: docs/runbook.md#tlsyncnoexporter
    promql_expr_test:
      - {expr: 'instance:tlsync_url_info:last', eval_time: 10m, exp_samples: []}

  - name: What else the metrics know of a cause
    interval: 1m
    input_series:
      - series: tlsync_up{job="tlsync",instance="a",stream="orders"}
        values: 0x10
      - series: tlsync_source_refused{job="tlsync",instance="a",stream="orders"}
        values: 1x10
      - series: tlsync_sender_stalled{job="tlsync",instance="a",stream="orders"}
        values: 1x10
      - series: tlsync_sender_paused{job="tlsync",instance="a",stream="orders"}
        values: 1x10
      - series: tlsync_vault_up{job="tlsync",instance="a",stream="orders"}
        values: 0x10
      - series: tlsync_merge_late{job="tlsync",instance="a",stream="orders",merge="daily"}
        values: 1x10
      - series: tlsync_merge_state{job="tlsync",instance="a",stream="orders",merge="daily",cause="slow"}
        values: 1x10
      - series: tlsync_merge_state{job="tlsync",instance="a",stream="orders",merge="other",cause="done"}
        values: 1x10
      - series: tlsync_receiver_stopped{job="tlsync",instance="a",stream="orders",receiver="crm"}
        values: 1x10
      - series: tlsync_stop_timestamp_seconds{job="tlsync",instance="a",stream="orders",receiver="crm"}
        values: 1798612400x10
      - series: tlsync_gaps_open{job="tlsync",instance="a",stream="orders",receiver="crm"}
        values: 1x10
      - series: tlsync_brakes_failing{job="tlsync",instance="a",stream="orders",receiver="crm"}
        values: 1x10
      - series: tlsync_receiver_state{job="tlsync",instance="a",stream="orders",receiver="crm",state="lagging"}
        values: 1x10
      - series: tlsync_queue_oldest_timestamp_seconds{job="tlsync",instance="a",stream="orders",receiver="crm"}
        values: 0x10
      - series: tlsync_catch_up_seconds{job="tlsync",instance="a",stream="orders",receiver="crm"}
        values: 90x10
      - series: tlsync_dead_letters_total{job="tlsync",instance="a",stream="orders",receiver="crm"}
        values: 0 3x9
      - series: tlsync_dead_letter_errors_total{job="tlsync",instance="a",stream="orders",receiver="crm",origin_topic="t",error_class="SQLException"}
        values: 3x10
    alert_rule_test:
      - alertname: TLSyncSourceDown
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, job: tlsync, instance: a, stream: orders}
            exp_annotations:
              summary: A sidecar cannot read its stream
              description: |-
                a cannot read orders. The source refuses it: check its credentials and rights.
                Monitor page: http://a/?stream=orders
                Run:
                tlsync status --url http://a orders
              command: tlsync status --url http://a orders
              monitor_url: http://a/?stream=orders
              runbook_url: http://a/docs/runbook.md#tlsyncsourcedown
              runbook: docs/runbook.md#tlsyncsourcedown
      - alertname: TLSyncSenderStalled
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, job: tlsync, instance: a, stream: orders}
            exp_annotations:
              summary: A sender has work and sends none
              description: |-
                The sender of orders has unsent work and does not move, so its receivers fall behind with empty queues. It may be down or paused, or a changeset may be too large for Kafka. Its task is paused.
                Monitor page: http://a/?stream=orders
                Run:
                tlsync status --url http://a orders
              command: tlsync status --url http://a orders
              monitor_url: http://a/?stream=orders
              runbook_url: http://a/docs/runbook.md#tlsyncsenderstalled
              runbook: docs/runbook.md#tlsyncsenderstalled
      - alertname: TLSyncVaultNotCovering
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, job: tlsync, instance: a, stream: orders}
            exp_annotations:
              summary: A vault no longer holds all that is uncommitted
              description: |-
                If Kafka lost records of orders now, the vault could not give all of them back. It takes no new records, as when it is full or its key is wrong.
                Monitor page: http://a/?stream=orders
                Run:
                tlsync vault status --url http://a orders
              command: tlsync vault status --url http://a orders
              monitor_url: http://a/?stream=orders
              runbook_url: http://a/docs/runbook.md#tlsyncvaultnotcovering
              runbook: docs/runbook.md#tlsyncvaultnotcovering
      - alertname: TLSyncMergeLate
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, job: tlsync, instance: a, stream: orders, merge: daily}
            exp_annotations:
              summary: A daily merge has missed its deadline
              description: |-
                daily on orders has a day that is past its deadline and not merged. The status of the last full day is `slow`.
                Monitor page: http://a/?stream=orders
                Run:
                tlsync job why --url http://a daily
              command: tlsync job why --url http://a daily
              monitor_url: http://a/?stream=orders
              runbook_url: http://a/docs/runbook.md#tlsyncmergelate
              runbook: docs/runbook.md#tlsyncmergelate
      - alertname: TLSyncStopped
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, job: tlsync, instance: a, stream: orders, receiver: crm}
            exp_annotations:
              summary: A receiver is told to stop
              description: |-
                crm on orders is told to stop until someone resumes it. The stop was made at 2026-12-30 06:33:20 +0000 UTC. It has an open gap.
                Monitor page: http://a/?stream=orders&receiver=crm
                Run:
                tlsync status --url http://a orders crm
              command: tlsync status --url http://a orders crm
              monitor_url: http://a/?stream=orders&receiver=crm
              runbook_url: http://a/docs/runbook.md#tlsyncstopped
              runbook: docs/runbook.md#tlsyncstopped
      - alertname: TLSyncBrakeFailed
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, job: tlsync, instance: a, stream: orders, receiver: crm}
            exp_annotations:
              summary: A brake fails to engage or to release
              description: |-
                A brake of crm on orders keeps failing. The sidecar goes on trying. It fails to engage, so the receiver may still be running.
                Monitor page: http://a/?stream=orders&receiver=crm
                Run:
                tlsync status --url http://a orders crm
              command: tlsync status --url http://a orders crm
              monitor_url: http://a/?stream=orders&receiver=crm
              runbook_url: http://a/docs/runbook.md#tlsyncbrakefailed
              runbook: docs/runbook.md#tlsyncbrakefailed
      - alertname: TLSyncLagging
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, job: tlsync, instance: a, stream: orders, receiver: crm}
            exp_annotations:
              summary: A receiver is moving, but behind
              description: |-
                The queue of crm on orders has been older than its max_age, or longer than its max_depth, for 10 minutes. Its oldest queued record is 10m 0s old. At this pace it catches up in 1m 30s.
                Monitor page: http://a/?stream=orders&receiver=crm
                Run:
                tlsync status --url http://a orders crm
              command: tlsync status --url http://a orders crm
              monitor_url: http://a/?stream=orders&receiver=crm
              runbook_url: http://a/docs/runbook.md#tlsynclagging
              runbook: docs/runbook.md#tlsynclagging
      - alertname: TLSyncDeadLetters
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, job: tlsync, instance: a, stream: orders, receiver: crm}
            exp_annotations:
              summary: A receiver has new dead letters
              description: |-
                crm on orders has new dead letters, about 3 in 15 minutes. Its copy lacks them. The most frequent error so far is SQLException.
                Monitor page: http://a/?stream=orders&receiver=crm
                Run:
                tlsync status --url http://a orders crm
              command: tlsync status --url http://a orders crm
              monitor_url: http://a/?stream=orders&receiver=crm
              runbook_url: http://a/docs/runbook.md#tlsyncdeadletters
              runbook: docs/runbook.md#tlsyncdeadletters
