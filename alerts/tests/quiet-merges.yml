# No rule of any file may fire here.
rule_files: ["../rules/*.yml"]
evaluation_interval: 1m

tests:
  - name: A run is reported a minute late, and DataWorks throttles one round
    interval: 1m
    input_series:
      - series: up{job="tlsync",instance="a"}
        values: 1x90
      - series: tlsync_merge_late{job="tlsync",instance="a",stream="orders",merge="nightly"}
        values: 0x20 1 0x68
      - series: tlsync_merge_blocked_days{job="tlsync",instance="a",stream="orders",merge="nightly"}
        values: 0x90
      - series: tlsync_dataworks_up{job="tlsync",instance="a",stream="orders",merge="nightly"}
        values: 1x10 0x14 1x64
    promql_expr_test:
      - {expr: "count_over_time(ALERTS{alertstate='firing'}[90m])", eval_time: 90m, exp_samples: []}
