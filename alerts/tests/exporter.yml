rule_files: ["../rules/*.yml"]
evaluation_interval: 1m

tests:
  - name: A sidecar that is down is not also gone
    interval: 1m
    input_series:
      - series: up{job="tlsync",instance="a"}
        values: 1 0x20
      - series: tlsync_up{job="tlsync",instance="a",stream="orders"}
        values: 1 stale
      - series: up{job="node",instance="a"}
        values: 0x20
    alert_rule_test:
      - {alertname: TLSyncExporterDown, eval_time: 2m, exp_alerts: []}
      - alertname: TLSyncExporterDown
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, job: tlsync, instance: a}
            exp_annotations:
              summary: A sidecar does not answer
              description: |-
                Prometheus gets no metrics from a, so a gap on its streams would page no one. If the command gets an answer, Prometheus's Targets page or the collector's log has the error. If not, read the end of the sidecar's log, and start it again with the same state. The links work only while the sidecar runs; `tlsync init DIR` writes the runbook to DIR/docs.
                Monitor page: http://a/
                Run:
                tlsync status --url http://a
              command: tlsync status --url http://a
              monitor_url: http://a/
              runbook_url: http://a/docs/runbook.md#tlsyncexporterdown
              runbook: docs/runbook.md#tlsyncexporterdown
      - {alertname: TLSyncExporterGone, eval_time: 20m, exp_alerts: []}

  - name: A sidecar leaves service discovery
    interval: 1m
    input_series:
      - series: up{job="tlsync",instance="a"}
        values: 1 stale
      - series: tlsync_up{job="tlsync",instance="a",stream="orders"}
        values: 1 stale
      - series: up{job="tlsync",instance="b"}
        values: 1x10
      - series: tlsync_up{job="tlsync",instance="b",stream="stock"}
        values: 1x10
    alert_rule_test:
      - {alertname: TLSyncExporterGone, eval_time: 5m, exp_alerts: []}
      - alertname: TLSyncExporterGone
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, job: tlsync, stream: orders}
            exp_annotations:
              summary: A stream is no longer watched
              description: |-
                No sidecar of the job tlsync reports orders any more. Look at the latest deployment, and bring back the sidecar or the stream's configuration. This alert ends an hour after the last report, whether or not one is back. The links work only while the sidecar runs; `tlsync init DIR` writes the runbook to DIR/docs.
                Monitor page: http://a/?stream=orders
                Run:
                tlsync status --url http://a orders
              command: tlsync status --url http://a orders
              monitor_url: http://a/?stream=orders
              runbook_url: http://a/docs/runbook.md#tlsyncexportergone
              runbook: docs/runbook.md#tlsyncexportergone
      - {alertname: TLSyncNoExporter, eval_time: 10m, exp_alerts: []}

  - name: No sidecar is configured
    interval: 1m
    input_series:
      - series: up{job="node",instance="a"}
        values: 1x5
    alert_rule_test:
      - {alertname: TLSyncNoExporter, eval_time: 4m, exp_alerts: []}
      - alertname: TLSyncNoExporter
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: Prometheus knows of no sidecar
              description: |-
                No job with "tlsync" in its name has a target, and no sidecar pushes, so no stream is watched. Open Prometheus's Targets page. Bring the sidecars back, or put "tlsync" in the name of their job. The links work only while the sidecar runs; `tlsync init DIR` writes the runbook to DIR/docs.
                Monitor page: http://127.0.0.1:19638/
                Run:
                tlsync status --url http://127.0.0.1:19638
              command: tlsync status --url http://127.0.0.1:19638
              monitor_url: http://127.0.0.1:19638/
              runbook_url: http://127.0.0.1:19638/docs/runbook.md#tlsyncnoexporter
              runbook: docs/runbook.md#tlsyncnoexporter

  - name: Polling has hung
    interval: 1m
    input_series:
      - series: tlsync_up{job="tlsync",instance="a",stream="orders"}
        values: 1x5
      - series: tlsync_last_poll_timestamp_seconds{job="tlsync",instance="a",stream="orders"}
        values: 0x5
    alert_rule_test:
      - {alertname: TLSyncExporterStale, eval_time: 3m, exp_alerts: []}
      - alertname: TLSyncExporterStale
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, job: tlsync, instance: a, stream: orders}
            exp_annotations:
              summary: A sidecar answers with old data
              description: |-
                a last read the offsets of orders 5m 0s ago.
                Monitor page: http://a/?stream=orders
                Run:
                tlsync status --url http://a orders
              command: tlsync status --url http://a orders
              monitor_url: http://a/?stream=orders
              runbook_url: http://a/docs/runbook.md#tlsyncexporterstale
              runbook: docs/runbook.md#tlsyncexporterstale

  - name: A source that is down is not also stale
    interval: 1m
    input_series:
      - series: tlsync_up{job="tlsync",instance="a",stream="orders"}
        values: 0x5
      - series: tlsync_last_poll_timestamp_seconds{job="tlsync",instance="a",stream="orders"}
        values: 0x5
    alert_rule_test:
      - {alertname: TLSyncSourceDown, eval_time: 1m, exp_alerts: []}
      - alertname: TLSyncSourceDown
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, job: tlsync, instance: a, stream: orders}
            exp_annotations:
              summary: A sidecar cannot read its stream
              description: |-
                a cannot read orders.
                Monitor page: http://a/?stream=orders
                Run:
                tlsync status --url http://a orders
              command: tlsync status --url http://a orders
              monitor_url: http://a/?stream=orders
              runbook_url: http://a/docs/runbook.md#tlsyncsourcedown
              runbook: docs/runbook.md#tlsyncsourcedown
      - {alertname: TLSyncExporterStale, eval_time: 5m, exp_alerts: []}

  - name: Far behind
    interval: 1m
    input_series:
      - series: tlsync_tail_lag{job="tlsync",instance="a",stream="orders"}
        values: 12000000x10
      - series: tlsync_received_offset{job="tlsync",instance="a",stream="orders",partition="0"}
        values: 0+100x10
    alert_rule_test:
      - {alertname: TLSyncExporterBehind, eval_time: 9m, exp_alerts: []}
      - alertname: TLSyncExporterBehind
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, job: tlsync, instance: a, stream: orders}
            exp_annotations:
              summary: A sidecar is not keeping up with its stream
              description: |-
                a has 12000000 offsets of orders yet to read, so it will find a gap late.
                Monitor page: http://a/?stream=orders
                Run:
                tlsync status --url http://a orders
              command: tlsync status --url http://a orders
              monitor_url: http://a/?stream=orders
              runbook_url: http://a/docs/runbook.md#tlsyncexporterbehind
              runbook: docs/runbook.md#tlsyncexporterbehind

  - name: A little behind, and not moving
    interval: 1m
    input_series:
      - series: tlsync_tail_lag{job="tlsync",instance="a",stream="orders"}
        values: 3x10
      - series: tlsync_received_offset{job="tlsync",instance="a",stream="orders",partition="0"}
        values: 40x10
    alert_rule_test:
      - {alertname: TLSyncExporterBehind, eval_time: 9m, exp_alerts: []}
      - alertname: TLSyncExporterBehind
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, job: tlsync, instance: a, stream: orders}
            exp_annotations:
              summary: A sidecar is not keeping up with its stream
              description: |-
                a has 3 offsets of orders yet to read, so it will find a gap late.
                Monitor page: http://a/?stream=orders
                Run:
                tlsync status --url http://a orders
              command: tlsync status --url http://a orders
              monitor_url: http://a/?stream=orders
              runbook_url: http://a/docs/runbook.md#tlsyncexporterbehind
              runbook: docs/runbook.md#tlsyncexporterbehind

  - name: A full disk fires once for a sidecar
    interval: 1m
    input_series:
      - series: tlsync_state_saved{job="tlsync",instance="a",stream="orders"}
        values: 0 0
      - series: tlsync_state_saved{job="tlsync",instance="a",stream="stock"}
        values: 0 0
    alert_rule_test:
      - {alertname: TLSyncStateNotSaved, eval_time: 0m, exp_alerts: []}
      - alertname: TLSyncStateNotSaved
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: critical, job: tlsync, instance: a}
            exp_annotations:
              summary: A sidecar cannot save its state
              description: |-
                a cannot save its state. Do not restart it: it would forget new gaps and stops.
                Monitor page: http://a/
                Run:
                tlsync status --url http://a
              command: tlsync status --url http://a
              monitor_url: http://a/
              runbook_url: http://a/docs/runbook.md#tlsyncstatenotsaved
              runbook: docs/runbook.md#tlsyncstatenotsaved

  - name: The source comes and goes
    interval: 1m
    input_series:
      - series: tlsync_reconnects_total{job="tlsync",instance="a",stream="orders"}
        values: 0+1x20
    alert_rule_test:
      - {alertname: TLSyncSourceFlapping, eval_time: 3m, exp_alerts: []}
      - alertname: TLSyncSourceFlapping
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job: tlsync, instance: a, stream: orders}
            exp_annotations:
              summary: A sidecar keeps losing its source
              description: |-
                a has reconnected to orders about 15 times in 15 minutes.
                Monitor page: http://a/?stream=orders
                Run:
                tlsync status --url http://a orders
              command: tlsync status --url http://a orders
              monitor_url: http://a/?stream=orders
              runbook_url: http://a/docs/runbook.md#tlsyncsourceflapping
              runbook: docs/runbook.md#tlsyncsourceflapping

  - name: A reload and discovery fail
    interval: 1m
    input_series:
      - series: tlsync_config_reload_successful{job="tlsync",instance="a",stream="orders"}
        values: 1 0x20
      - series: tlsync_discovery_up{job="tlsync",instance="a",stream="orders"}
        values: 1 0x20
    alert_rule_test:
      - alertname: TLSyncReloadFailed
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, job: tlsync, instance: a}
            exp_annotations:
              summary: A sidecar refused its new configuration
              description: |-
                a runs on with its old configuration, and may not start again.
                Monitor page: http://a/
                Run:
                tlsync status --url http://a
              command: tlsync status --url http://a
              monitor_url: http://a/
              runbook_url: http://a/docs/runbook.md#tlsyncreloadfailed
              runbook: docs/runbook.md#tlsyncreloadfailed
      - alertname: TLSyncDiscoveryFailing
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, job: tlsync, instance: a}
            exp_annotations:
              summary: A sidecar cannot discover topics and groups
              description: |-
                a watches only what it had found before.
                Monitor page: http://a/
                Run:
                tlsync status --url http://a
              command: tlsync status --url http://a
              monitor_url: http://a/
              runbook_url: http://a/docs/runbook.md#tlsyncdiscoveryfailing
              runbook: docs/runbook.md#tlsyncdiscoveryfailing
