# No rule of any file may fire here.
rule_files: ["../rules/*.yml"]
evaluation_interval: 1m

tests:
  - name: A vault reads the queue, and a loss is repaired automatically
    interval: 1m
    input_series:
      - series: up{job="tlsync",instance="a"}
        values: 1x60
      - series: tlsync_gaps_open{job="tlsync",instance="a",stream="orders",receiver="crm"}
        values: 0x9 1 0x50
      - series: tlsync_gaps_passed{job="tlsync",instance="a",stream="orders",receiver="crm"}
        values: 0x9 1 0x50
      - series: tlsync_stop_overrun{job="tlsync",instance="a",stream="orders",receiver="crm"}
        values: 0x9 1 0x50
      - series: tlsync_receiver_repairing{job="tlsync",instance="a",stream="orders",receiver="crm"}
        values: 0x9 1 0x50
      - series: tlsync_repair_failed{job="tlsync",instance="a",stream="orders"}
        values: 0x60
      - series: tlsync_vault_up{job="tlsync",instance="a",stream="orders"}
        values: 1x60
      - series: tlsync_vault_uncovered_records{job="tlsync",instance="a",stream="orders"}
        values: 900 400 0x58
    promql_expr_test:
      - {expr: "count_over_time(ALERTS{alertstate='firing'}[1h])", eval_time: 1h, exp_samples: []}
