# No rule of any file may fire here.
rule_files: ["../rules/*.yml"]
evaluation_interval: 1m

tests:
  - name: A receiver that keeps up needs little retention
    interval: 1m
    input_series:
      - series: up{job="tlsync",instance="a"}
        values: 1x60
      - series: tlsync_retention_headroom_seconds{job="tlsync",instance="a",stream="orders",receiver="crm"}
        values: 590x60
      - series: tlsync_queue_oldest_timestamp_seconds{job="tlsync",instance="a",stream="orders",receiver="crm"}
        values: -10+60x60
      - series: tlsync_doctor_risk{job="tlsync",instance="a",stream="orders",check="replication"}
        values: 0x60
      - series: tlsync_doctor_risk{job="tlsync",instance="a",stream="orders",check="sender_ahead"}
        values: 0x20 1 0x38
    promql_expr_test:
      - {expr: "count_over_time(ALERTS{alertstate='firing'}[1h])", eval_time: 1h, exp_samples: []}
