# No alert may fire for a discovered receiver that has not opted in, whatever its state.
rule_files: ["../rules/*.yml"]
evaluation_interval: 1m

tests:
  - name: Abandoned consumers on an unreadable topic, and a topic that is deleted
    interval: 1m
    input_series:
      - series: up{job="tlsync",instance="a"}
        values: 1x120
      - series: tlsync_config_reload_successful{job="tlsync",instance="a",stream="orders"}
        values: 1x120
      - series: tlsync_discovery_up{job="tlsync",instance="a",stream="orders"}
        values: 1x120
      - series: tlsync_quiet{job="tlsync",instance="a",stream="orders"}
        values: 1x120
      - series: tlsync_legacy_origins{job="tlsync",instance="a",stream="orders"}
        values: 1x120
      - series: tlsync_invalid_records_total{job="tlsync",instance="a",stream="orders",reason="foreign"}
        values: 0+60x120
      - series: tlsync_duplicates_total{job="tlsync",instance="a",stream="orders"}
        values: 0+600x120
      - series: tlsync_changesets_total{job="tlsync",instance="a",stream="orders"}
        values: 0+600x120
      - series: tlsync_receiver_quiet{job="tlsync",instance="a",stream="orders",receiver="crm"}
        values: 1x120
      - series: tlsync_gaps_open{job="tlsync",instance="a",stream="orders",receiver="crm"}
        values: 0x39 1x80
      - series: tlsync_gaps_passed{job="tlsync",instance="a",stream="orders",receiver="crm"}
        values: 0x39 1x80
      - series: tlsync_held{job="tlsync",instance="a",stream="orders"}
        values: 0x79 1x40
      - series: tlsync_receiver_state{job="tlsync",instance="a",stream="orders",receiver="crm",state="stalled"}
        values: 1x120
      - series: tlsync_receiver_state{job="tlsync",instance="a",stream="orders",receiver="crm",state="lagging"}
        values: 1x120
      - series: tlsync_receiver_state{job="tlsync",instance="a",stream="orders",receiver="crm",state="unknown"}
        values: 1x120
      - series: tlsync_receiver_quiet{job="tlsync",instance="a",stream="orders",receiver="erp"}
        values: 1x120
      - series: tlsync_receiver_state{job="tlsync",instance="a",stream="orders",receiver="erp",state="absent"}
        values: 1x120
      - series: tlsync_up{job="tlsync",instance="a",stream="gone"}
        values: 1x10 stale
      - series: tlsync_discovered{job="tlsync",instance="a",stream="gone"}
        values: 1x10 stale
      - series: tlsync_retention_headroom_seconds{job="tlsync",instance="a",stream="orders",receiver="crm"}
        values: 0x120
      - series: tlsync_queue_oldest_timestamp_seconds{job="tlsync",instance="a",stream="orders",receiver="crm"}
        values: 0x120
      - series: tlsync_doctor_risk{job="tlsync",instance="a",stream="orders",check="retention_time"}
        values: 1x120
    promql_expr_test:
      - expr: count_over_time(ALERTS[2h])
        eval_time: 2h
        exp_samples: []
