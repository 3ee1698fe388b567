# No rule of any file may fire here.
rule_files: ["../rules/*.yml"]
evaluation_interval: 1m

tests:
  - name: Old changes, a migration during a hold, a stray record, and a quiet stream
    interval: 1m
    input_series:
      - series: up{job="tlsync",instance="a"}
        values: 1x30
      - series: tlsync_schema_changes_total{job="tlsync",instance="a",stream="orders",table="a"}
        values: 4x30
      - series: tlsync_disorder_total{job="tlsync",instance="a",stream="orders",table="a"}
        values: 2x30
      - series: tlsync_wrong_format{job="tlsync",instance="a",stream="orders",looks_like="tlsync"}
        values: _x10 1 1 stale
      - series: tlsync_held{job="tlsync",instance="a",stream="migrated"}
        values: 1x30
      - series: tlsync_schema_changes_total{job="tlsync",instance="a",stream="migrated",table="a"}
        values: 0+1x30
      - series: tlsync_quiet{job="tlsync",instance="a",stream="found"}
        values: 1x30
      - series: tlsync_schema_changes_total{job="tlsync",instance="a",stream="found",table="a"}
        values: 0+1x30
      - series: tlsync_disorder_total{job="tlsync",instance="a",stream="found",table="a"}
        values: 0+1x30
      - series: tlsync_wrong_format{job="tlsync",instance="a",stream="found",looks_like="tlsync"}
        values: 1x30
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[30m])', eval_time: 30m, exp_samples: []}
