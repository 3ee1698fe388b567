# No rule of any file may fire here.
rule_files: ["../rules/*.yml"]
evaluation_interval: 1m

tests:
  - name: A password is rotated, and everyone reconnects
    interval: 1m
    input_series:
      - series: up{job="tlsync",instance="a"}
        values: 1x30
      - series: tlsync_socket_halted{job="tlsync",instance="a",stream="sales",cause="credentials"}
        values: 0x9 1 0x19
      - series: tlsync_socket_silent{job="tlsync",instance="a",stream="sales"}
        values: 0x9 _ 1 0x18
      - series: tlsync_datastream_running{job="tlsync",instance="a",stream="sales"}
        values: 1x9 0x2 1x17
      - series: tlsync_datastream_at_most_once{job="tlsync",instance="a",stream="sales"}
        values: 0x30
      - series: tlsync_datastream_config_changes_total{job="tlsync",instance="a",stream="sales"}
        values: 2x30
      - series: tlsync_position_contested{job="tlsync",instance="a",stream="sales",receiver="crm"}
        values: 0x30
      - series: tlsync_receiver_socket_connected{job="tlsync",instance="a",stream="sales",receiver="crm"}
        values: 1x9 0x2 1x17
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[30m])', eval_time: 30m, exp_samples: []}

  - name: Planned work under a hold
    interval: 1m
    input_series:
      - series: up{job="tlsync",instance="a"}
        values: 1x30
      - series: tlsync_held{job="tlsync",instance="a",stream="sales"}
        values: 1x30
      - series: tlsync_socket_silent{job="tlsync",instance="a",stream="sales"}
        values: 1x30
      - series: tlsync_datastream_running{job="tlsync",instance="a",stream="sales"}
        values: 0x30
      - series: tlsync_datastream_config_changes_total{job="tlsync",instance="a",stream="sales"}
        values: 0x9 1x20
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[30m])', eval_time: 30m, exp_samples: []}
