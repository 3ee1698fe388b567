# In each case a receiver is not `ok` for some time, and TLSyncFreshnessBurn must never fire.
rule_files: ["../rules/*.yml"]
evaluation_interval: 1m

tests:
  - name: A new sidecar needs 8 minutes to read a backlog
    interval: 1m
    input_series:
      - series: tlsync_url_info{job="tlsync",instance="a",stream="orders",url="http://a"}
        values: 1x30
      - series: tlsync_receiver_state{job="tlsync",instance="a",stream="orders",receiver="crm",state="ok"}
        values: 0x7 1x22
      - series: tlsync_receiver_state{job="tlsync",instance="a",stream="orders",receiver="crm",state="unknown"}
        values: 1x7 0x22
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertname="TLSyncFreshnessBurn",alertstate="firing"}[1d])
        eval_time: 30m
        exp_samples: []

  - name: A quiet receiver
    interval: 1m
    input_series:
      - series: tlsync_receiver_state{job="tlsync",instance="a",stream="orders",receiver="crm",state="ok"}
        values: 0x30
      - series: tlsync_receiver_quiet{job="tlsync",instance="a",stream="orders",receiver="crm"}
        values: 1x30
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertname="TLSyncFreshnessBurn",alertstate="firing"}[1d])
        eval_time: 30m
        exp_samples: []

  - name: A receiver sleeps after a repair
    interval: 1m
    input_series:
      - series: tlsync_receiver_state{job="tlsync",instance="a",stream="orders",receiver="crm",state="ok"}
        values: 1x9 0x14 1x5
      - series: tlsync_receiver_state{job="tlsync",instance="a",stream="orders",receiver="crm",state="waiting"}
        values: 0x9 1x14 0x5
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertname="TLSyncFreshnessBurn",alertstate="firing"}[1d])
        eval_time: 30m
        exp_samples: []

  - name: A gap pages, and the receiver then needs 45 minutes to catch up
    interval: 1m
    input_series:
      - series: tlsync_receiver_state{job="tlsync",instance="a",stream="orders",receiver="crm",state="ok"}
        values: 0x74 1x45
      - series: tlsync_gaps_open{job="tlsync",instance="a",stream="orders",receiver="crm"}
        values: 1x29 0x90
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertname="TLSyncFreshnessBurn",alertstate="firing"}[1d])
        eval_time: 2h
        exp_samples: []

  - name: A stall pages
    interval: 1m
    input_series:
      - series: tlsync_receiver_state{job="tlsync",instance="a",stream="orders",receiver="crm",state="ok"}
        values: 0x30
      - series: tlsync_receiver_state{job="tlsync",instance="a",stream="orders",receiver="crm",state="stalled"}
        values: 1x30
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertname="TLSyncFreshnessBurn",alertstate="firing"}[1d])
        eval_time: 30m
        exp_samples: []

  - name: Kafka is down, which pages
    interval: 1m
    input_series:
      - series: tlsync_receiver_state{job="tlsync",instance="a",stream="orders",receiver="crm",state="ok"}
        values: 0x30
      - series: tlsync_up{job="tlsync",instance="a",stream="orders"}
        values: 0x30
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertname="TLSyncFreshnessBurn",alertstate="firing"}[1d])
        eval_time: 30m
        exp_samples: []

  - name: Someone has stopped the receiver
    interval: 1m
    input_series:
      - series: tlsync_receiver_state{job="tlsync",instance="a",stream="orders",receiver="crm",state="ok"}
        values: 0x30
      - series: tlsync_receiver_stopped{job="tlsync",instance="a",stream="orders",receiver="crm"}
        values: 1x30
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertname="TLSyncFreshnessBurn",alertstate="firing"}[1d])
        eval_time: 30m
        exp_samples: []

  - name: A gap is open during a hold
    interval: 1m
    input_series:
      - series: tlsync_receiver_state{job="tlsync",instance="a",stream="orders",receiver="crm",state="ok"}
        values: 0x30
      - series: tlsync_gaps_open{job="tlsync",instance="a",stream="orders",receiver="crm"}
        values: 1x30
      - series: tlsync_held{job="tlsync",instance="a",stream="orders"}
        values: 1x30
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertname="TLSyncFreshnessBurn",alertstate="firing"}[1d])
        eval_time: 30m
        exp_samples: []
