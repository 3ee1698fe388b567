# No rule of any file may fire here.
rule_files: ["../rules/*.yml"]
evaluation_interval: 1m

tests:
  - name: A busy, healthy stream
    interval: 1m
    input_series:
      - series: up{job="tlsync",instance="a"}
        values: 1x120
      - series: tlsync_up{job="tlsync",instance="a",stream="orders"}
        values: 1x120
      - series: tlsync_last_poll_timestamp_seconds{job="tlsync",instance="a",stream="orders"}
        values: 0+60x120
      - series: tlsync_state_saved{job="tlsync",instance="a",stream="orders"}
        values: 1x120
      - series: tlsync_tail_lag{job="tlsync",instance="a",stream="orders"}
        values: 20x120
      - series: tlsync_received_offset{job="tlsync",instance="a",stream="orders",partition="0"}
        values: 0+6000x120
      - series: tlsync_changesets_total{job="tlsync",instance="a",stream="orders"}
        values: 0+6000x120
      - series: tlsync_duplicates_total{job="tlsync",instance="a",stream="orders"}
        values: 0+30x120
      - series: tlsync_receiver_state{job="tlsync",instance="a",stream="orders",receiver="crm",state="ok"}
        values: 1x120
      - series: tlsync_held{job="tlsync",instance="a",stream="orders"}
        values: 0x120
      - series: tlsync_blind_spots_open{job="tlsync",instance="a",stream="orders"}
        values: 0x120
      - series: tlsync_legacy_origins{job="tlsync",instance="a",stream="orders"}
        values: 0x120
      - series: tlsync_silent_outboxes{job="tlsync",instance="a",stream="orders"}
        values: 0x120
      - series: tlsync_sender_stalled{job="tlsync",instance="a",stream="orders"}
        values: 0x120
      - series: tlsync_reconnects_total{job="tlsync",instance="a",stream="orders"}
        values: 0x59 1x60
      - series: tlsync_invalid_records_total{job="tlsync",instance="a",stream="orders",reason="truncated"}
        values: 3x120
      - series: tlsync_unmatched_stops_total{job="tlsync",instance="a",stream="orders",reason="no_gap"}
        values: 1x120
      - series: tlsync_gaps_open{job="tlsync",instance="a",stream="orders",receiver="crm"}
        values: 0x120
      - series: tlsync_gaps_passed{job="tlsync",instance="a",stream="orders",receiver="crm"}
        values: 0x120
      - series: tlsync_receiver_stopped{job="tlsync",instance="a",stream="orders",receiver="crm"}
        values: 0x120
      - series: tlsync_stop_overrun{job="tlsync",instance="a",stream="orders",receiver="crm"}
        values: 0x120
      - series: tlsync_brakes_failing{job="tlsync",instance="a",stream="orders",receiver="crm"}
        values: 0x120
      - series: tlsync_brakes_unready{job="tlsync",instance="a",stream="orders",receiver="crm"}
        values: 0x120
      - series: tlsync_dead_letters_total{job="tlsync",instance="a",stream="orders",receiver="crm"}
        values: 4x120
      - series: tlsync_receiver_dead_letters_total{job="tlsync",instance="a",stream="orders",receiver="crm"}
        values: 4x120
      - series: tlsync_receiver_reconnects_total{job="tlsync",instance="a",stream="orders",receiver="crm"}
        values: 0x59 1x60
      - series: tlsync_receiver_state{job="tlsync",instance="a",stream="orders",receiver="crm",state="stalled"}
        values: 0x120
      - series: tlsync_receiver_state{job="tlsync",instance="a",stream="orders",receiver="crm",state="absent"}
        values: 0x120
      - series: tlsync_receiver_state{job="tlsync",instance="a",stream="orders",receiver="crm",state="lagging"}
        values: 0x120
      - series: tlsync_receiver_state{job="tlsync",instance="a",stream="orders",receiver="crm",state="unknown"}
        values: 0x120
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertstate="firing"}[2h])
        eval_time: 2h
        exp_samples: []

  - name: An idle stream
    interval: 1m
    input_series:
      - series: up{job="tlsync",instance="a"}
        values: 1x120
      - series: tlsync_up{job="tlsync",instance="a",stream="orders"}
        values: 1x120
      - series: tlsync_last_poll_timestamp_seconds{job="tlsync",instance="a",stream="orders"}
        values: 0+60x120
      - series: tlsync_state_saved{job="tlsync",instance="a",stream="orders"}
        values: 1x120
      - series: tlsync_tail_lag{job="tlsync",instance="a",stream="orders"}
        values: 0x120
      - series: tlsync_received_offset{job="tlsync",instance="a",stream="orders",partition="0"}
        values: 500x120
      - series: tlsync_changesets_total{job="tlsync",instance="a",stream="orders"}
        values: 500x120
      - series: tlsync_duplicates_total{job="tlsync",instance="a",stream="orders"}
        values: 500x120
      - series: tlsync_receiver_state{job="tlsync",instance="a",stream="orders",receiver="crm",state="ok"}
        values: 1x120
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertstate="firing"}[2h])
        eval_time: 2h
        exp_samples: []

  - name: A first start reads a backlog full of duplicates
    interval: 1m
    input_series:
      - series: up{job="tlsync",instance="a"}
        values: 1x30
      - series: tlsync_tail_lag{job="tlsync",instance="a",stream="orders"}
        values: 900000 400000 0x28
      - series: tlsync_changesets_total{job="tlsync",instance="a",stream="orders"}
        values: 0 500000 900000x28
      - series: tlsync_duplicates_total{job="tlsync",instance="a",stream="orders"}
        values: 0 300000 400000x28
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertstate="firing"}[30m])
        eval_time: 30m
        exp_samples: []

  - name: A restart brings the saved counters back
    interval: 1m
    input_series:
      - series: up{job="tlsync",instance="a"}
        values: 1x19 0 1x20
      - series: tlsync_up{job="tlsync",instance="a",stream="orders"}
        values: 1x19 stale 1x20
      - series: tlsync_dead_letters_total{job="tlsync",instance="a",stream="orders",receiver="crm"}
        values: 40x19 stale 40x20
      - series: tlsync_invalid_records_total{job="tlsync",instance="a",stream="orders",reason="truncated"}
        values: 9x19 stale 9x20
      - series: tlsync_reconnects_total{job="tlsync",instance="a",stream="orders"}
        values: 9x19 stale 9x20
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertstate="firing"}[40m])
        eval_time: 40m
        exp_samples: []

  - name: A sidecar comes back under another address
    interval: 1m
    input_series:
      - series: up{job="tlsync",instance="a"}
        values: 1x9 stale
      - series: tlsync_up{job="tlsync",instance="a",stream="orders"}
        values: 1x9 stale
      - series: up{job="tlsync",instance="b"}
        values: _x12 1x20
      - series: tlsync_up{job="tlsync",instance="b",stream="orders"}
        values: _x12 1x20
      - series: tlsync_dead_letters_total{job="tlsync",instance="b",stream="orders",receiver="crm"}
        values: _x12 40x20
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertstate="firing"}[30m])
        eval_time: 30m
        exp_samples: []

  - name: A repair raises nothing but the gap and its stop
    interval: 1m
    input_series:
      - series: up{job="tlsync",instance="a"}
        values: 1x60
      - series: tlsync_gaps_open{job="tlsync",instance="a",stream="orders",receiver="crm"}
        values: 0 1x9 0x50
      - series: tlsync_receiver_stopped{job="tlsync",instance="a",stream="orders",receiver="crm"}
        values: 0 1x11 0x48
      - series: tlsync_stop_enforced{job="tlsync",instance="a",stream="orders",receiver="crm"}
        values: _ 0 1x10 stale
      - series: tlsync_receiver_state{job="tlsync",instance="a",stream="orders",receiver="crm",state="waiting"}
        values: 0x12 1x11 0x36
      - series: tlsync_unmatched_stops_total{job="tlsync",instance="a",stream="orders",reason="no_gap"}
        values: 0x10 1x49
      - series: tlsync_changesets_total{job="tlsync",instance="a",stream="orders"}
        values: 0x5 0+9000x25 225000x29
      - series: tlsync_duplicates_total{job="tlsync",instance="a",stream="orders"}
        values: 0x5 0+9000x25 225000x29
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertstate="firing",alertname!~"TLSyncGap|TLSyncStopped"}[1h])
        eval_time: 1h
        exp_samples: []
