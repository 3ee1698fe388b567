rule_files: ["../rules/*.yml"]
evaluation_interval: 1m

tests:
  - name: The password is refused
    interval: 1m
    input_series:
      - series: tlsync_socket_halted{job="tlsync",instance="a",stream="sales",cause="credentials"}
        values: 0x4 1x10
    alert_rule_test:
      - {alertname: TLSyncSocketHalted, eval_time: 5m, exp_alerts: []}
      - alertname: TLSyncSocketHalted
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, job: tlsync, instance: a, stream: sales, cause: credentials}
            exp_annotations:
              summary: A sidecar has given up connecting to a data stream
              description: |-
                a no longer tries to read sales. The cause is `credentials`: the service refuses the sidecar's login.
                Monitor page: http://a/?stream=sales
                Run:
                tlsync status --url http://a sales
              command: tlsync status --url http://a sales
              monitor_url: http://a/?stream=sales
              runbook_url: http://a/docs/runbook.md#tlsyncsockethalted
              runbook: docs/runbook.md#tlsyncsockethalted

  - name: The Extract stops
    interval: 1m
    input_series:
      - series: tlsync_socket_silent{job="tlsync",instance="a",stream="sales"}
        values: 0x4 1x10
    alert_rule_test:
      - {alertname: TLSyncSocketSilent, eval_time: 5m, exp_alerts: []}
      - alertname: TLSyncSocketSilent
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, job: tlsync, instance: a, stream: sales}
            exp_annotations:
              summary: A data stream is connected, but nothing comes
              description: |-
                The socket of sales is alive, and has carried no change for its silent_after. The Extract or its trail may have stopped.
                Monitor page: http://a/?stream=sales
                Run:
                tlsync status --url http://a sales
              command: tlsync status --url http://a sales
              monitor_url: http://a/?stream=sales
              runbook_url: http://a/docs/runbook.md#tlsyncsocketsilent
              runbook: docs/runbook.md#tlsyncsocketsilent

  - name: The stream is paused
    interval: 1m
    input_series:
      - series: tlsync_datastream_running{job="tlsync",instance="a",stream="sales"}
        values: 1x4 0x10
    alert_rule_test:
      - {alertname: TLSyncStreamNotRunning, eval_time: 9m, exp_alerts: []}
      - alertname: TLSyncStreamNotRunning
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, job: tlsync, instance: a, stream: sales}
            exp_annotations:
              summary: GoldenGate says that a data stream is not running
              description: |-
                GoldenGate lists sales as paused, stopped or the like.
                Monitor page: http://a/?stream=sales
                Run:
                tlsync status --url http://a sales
              command: tlsync status --url http://a sales
              monitor_url: http://a/?stream=sales
              runbook_url: http://a/docs/runbook.md#tlsyncstreamnotrunning
              runbook: docs/runbook.md#tlsyncstreamnotrunning

  - name: It is set to atMostOnce
    interval: 1m
    input_series:
      - series: tlsync_datastream_at_most_once{job="tlsync",instance="a",stream="sales"}
        values: 0x4 1x10
    alert_rule_test:
      - {alertname: TLSyncAtMostOnce, eval_time: 9m, exp_alerts: []}
      - alertname: TLSyncAtMostOnce
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, job: tlsync, instance: a, stream: sales}
            exp_annotations:
              summary: A data stream may skip records silently
              description: |-
                The qualityOfService of sales is atMostOnce. A receiver whose position is no longer retained goes on without what it missed.
                Monitor page: http://a/?stream=sales
                Run:
                tlsync status --url http://a sales
              command: tlsync status --url http://a sales
              monitor_url: http://a/?stream=sales
              runbook_url: http://a/docs/runbook.md#tlsyncatmostonce
              runbook: docs/runbook.md#tlsyncatmostonce

  - name: A filter is changed
    interval: 1m
    input_series:
      - series: tlsync_datastream_config_changes_total{job="tlsync",instance="a",stream="sales"}
        values: 0x19 1x10
    alert_rule_test:
      - {alertname: TLSyncStreamReconfigured, eval_time: 19m, exp_alerts: []}
      - alertname: TLSyncStreamReconfigured
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job: tlsync, instance: a, stream: sales}
            exp_annotations:
              summary: A data stream's configuration has changed
              description: |-
                sales may now carry other tables or fields.
                Monitor page: http://a/?stream=sales
                Run:
                tlsync status --url http://a sales
              command: tlsync status --url http://a sales
              monitor_url: http://a/?stream=sales
              runbook_url: http://a/docs/runbook.md#tlsyncstreamreconfigured
              runbook: docs/runbook.md#tlsyncstreamreconfigured

  - name: A second instance is started
    interval: 1m
    input_series:
      - series: tlsync_position_contested{job="tlsync",instance="a",stream="sales",receiver="crm"}
        values: 0x4 1x10
    alert_rule_test:
      - {alertname: TLSyncPositionContested, eval_time: 4m, exp_alerts: []}
      - alertname: TLSyncPositionContested
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, job: tlsync, instance: a, stream: sales, receiver: crm}
            exp_annotations:
              summary: Two instances write one receiver's position
              description: |-
                Two instances of crm on sales move its position alternately, so records may be skipped or applied twice.
                Monitor page: http://a/?stream=sales&receiver=crm
                Run:
                tlsync status --url http://a sales crm
              command: tlsync status --url http://a sales crm
              monitor_url: http://a/?stream=sales&receiver=crm
              runbook_url: http://a/docs/runbook.md#tlsyncpositioncontested
              runbook: docs/runbook.md#tlsyncpositioncontested

  - name: A receiver cannot connect
    interval: 1m
    input_series:
      - series: tlsync_receiver_socket_connected{job="tlsync",instance="a",stream="sales",receiver="crm"}
        values: 1x4 0x10
    alert_rule_test:
      - {alertname: TLSyncReceiverDisconnected, eval_time: 9m, exp_alerts: []}
      - alertname: TLSyncReceiverDisconnected
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, job: tlsync, instance: a, stream: sales, receiver: crm}
            exp_annotations:
              summary: A receiver reports that its socket is down
              description: |-
                crm has not been connected to sales for 5 minutes.
                Monitor page: http://a/?stream=sales&receiver=crm
                Run:
                tlsync status --url http://a sales crm
              command: tlsync status --url http://a sales crm
              monitor_url: http://a/?stream=sales&receiver=crm
              runbook_url: http://a/docs/runbook.md#tlsyncreceiverdisconnected
              runbook: docs/runbook.md#tlsyncreceiverdisconnected
