# Two replicas of the instance "set". In a failover the replica a stops answering, and b exports the
# streams' series 15 s later. Only the sidecar's own series have the user's label `cluster`.
rule_files: ["../rules/*.yml"]
evaluation_interval: 5s

tests:
  - name: Across a failover at 30 s, a gap stays one alert and a pending alert keeps its time
    interval: 5s
    input_series:
      - series: tlsync_up{job="tlsync",instance="set",replica="a",cluster="eu",stream="orders"}
        values: 1x5 stale
      - series: tlsync_up{job="tlsync",instance="set",replica="b",cluster="eu",stream="orders"}
        values: _x9 0 1x20
      - series: tlsync_gaps_open{job="tlsync",instance="set",replica="a",cluster="eu",stream="orders",receiver="crm"}
        values: 1x5 stale
      - series: tlsync_gaps_open{job="tlsync",instance="set",replica="b",cluster="eu",stream="orders",receiver="crm"}
        values: _x9 1x10 0x10
      - series: tlsync_receiver_state{job="tlsync",instance="set",replica="a",cluster="eu",stream="orders",receiver="erp",state="absent"}
        values: 1x5 stale
      # The new leader cannot tell until its first poll.
      - series: tlsync_receiver_state{job="tlsync",instance="set",replica="b",cluster="eu",stream="orders",receiver="erp",state="absent"}
        values: _x9 0 1x20
    promql_expr_test:
      # The gap fires at all 20 evaluations until it ends, and the other from 60 s on.
      - expr: count_over_time(ALERTS{alertstate="firing"}[5m])
        eval_time: 2m
        exp_samples:
          - labels: '{alertname="TLSyncGap",alertstate="firing",severity="critical",action="stop-receiver",job="tlsync",instance="set",cluster="eu",stream="orders",receiver="crm"}'
            value: 20
          - labels: '{alertname="TLSyncAbsent",alertstate="firing",severity="critical",job="tlsync",instance="set",cluster="eu",stream="orders",receiver="erp"}'
            value: 13

  - name: A failover brings back no alert that has ended, and keeps none for long or for a lone sidecar
    interval: 5s
    input_series:
      - series: tlsync_up{job="tlsync",instance="set",replica="a",stream="orders"}
        values: 1x5 stale
      - series: tlsync_gaps_open{job="tlsync",instance="set",replica="a",stream="orders",receiver="crm"}
        values: 1x4 0 stale
      - series: tlsync_gaps_open{job="tlsync",instance="set",replica="a",stream="orders",receiver="erp"}
        values: 1x5 stale
      - series: tlsync_up{job="tlsync",instance="lone",stream="orders"}
        values: 1x5 stale
      - series: tlsync_gaps_open{job="tlsync",instance="lone",stream="orders",receiver="bi"}
        values: 1x5 stale
    promql_expr_test:
      - expr: count by (receiver) (ALERTS{alertname="TLSyncGap"})
        eval_time: 30s
        exp_samples: [{labels: '{receiver="erp"}', value: 1}]
      - {expr: 'ALERTS{alertname="TLSyncGap"}', eval_time: 70s, exp_samples: []}

  - name: A leader that changes every 25 s does not turn each one's first poll into an outage
    interval: 5s
    input_series:
      - series: tlsync_up{job="tlsync",instance="set",replica="a",stream="orders"}
        values: 0 1x3 stale _x4 0 1x3 stale _x4 0 1x3 stale _x4 0 1x3
      - series: tlsync_up{job="tlsync",instance="set",replica="b",stream="orders"}
        values: _x5 0 1x3 stale _x4 0 1x3 stale _x4 0 1x3 stale
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[5m])', eval_time: 170s, exp_samples: []}

  - name: Two replicas that both export a gap raise one alert
    interval: 5s
    input_series:
      - series: tlsync_gaps_open{job="tlsync",instance="set",replica="a",stream="orders",receiver="crm"}
        values: 1
      - series: tlsync_gaps_open{job="tlsync",instance="set",replica="b",stream="orders",receiver="crm"}
        values: 1
    alert_rule_test:
      - alertname: TLSyncGap
        eval_time: 0s
        exp_alerts:
          - exp_labels: {severity: critical, action: stop-receiver, job: tlsync, instance: set, stream: orders, receiver: crm}
            exp_annotations:
              summary: Changesets were lost on their way to a receiver
              description: |-
                crm on orders has a gap whose revisions the metrics cannot give.
                Monitor page: http://set/?stream=orders&receiver=crm
                Run:
                tlsync recover --url http://set orders crm
              command: tlsync recover --url http://set orders crm
              monitor_url: http://set/?stream=orders&receiver=crm
              runbook_url: http://set/docs/runbook.md#tlsyncgap
              runbook: docs/runbook.md#tlsyncgap

  - name: A quiet stream stays quiet, though the former leader's counters stay in the window
    interval: 5s
    input_series:
      - series: tlsync_quiet{job="tlsync",instance="set",replica="a",stream="orders"}
        values: 1x5 stale
      - series: tlsync_invalid_records_total{job="tlsync",instance="set",replica="a",stream="orders",reason="foreign"}
        values: 0+1x5 stale
      - series: tlsync_schema_changes_total{job="tlsync",instance="set",replica="a",stream="orders",table="t"}
        values: 0+1x5 stale
      - series: tlsync_disorder_total{job="tlsync",instance="set",replica="a",stream="orders",table="t"}
        values: 0+1x5 stale
      - series: tlsync_doctor_risk{job="tlsync",instance="set",replica="a",stream="orders",check="replication"}
        values: 1x5 stale
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{stream="orders"}[5m])', eval_time: 2m, exp_samples: []}

  - name: A replica that is down, gone or cut off from the database is a ticket while the other leads
    interval: 1m
    input_series:
      - {series: 'up{job="tlsync",instance="down",replica="a"}', values: 1x6}
      - {series: 'up{job="tlsync",instance="down",replica="b"}', values: 0x6}
      - {series: 'tlsync_leader{job="tlsync",instance="down",replica="a"}', values: 1x6}
      - {series: 'up{job="tlsync",instance="gone",replica="a"}', values: 1x6}
      - {series: 'tlsync_leader{job="tlsync",instance="gone",replica="a"}', values: 1x6}
      - {series: 'up{job="tlsync",instance="cut",replica="a"}', values: 1x6}
      - {series: 'up{job="tlsync",instance="cut",replica="b"}', values: 1x6}
      - {series: 'tlsync_leader{job="tlsync",instance="cut",replica="a"}', values: 1x6}
      - {series: 'tlsync_leader{job="tlsync",instance="cut",replica="b"}', values: 0x6}
      - {series: 'tlsync_state_saved{job="tlsync",instance="cut",replica="b",stream=""}', values: 0x6}
    promql_expr_test:
      - expr: count by (alertname, severity) (count_over_time(ALERTS[10m]))
        eval_time: 4m
        exp_samples: [{labels: '{alertname="TLSyncNoStandby",severity="warning"}', value: 3}]
    alert_rule_test:
      - alertname: TLSyncNoStandby
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, job: tlsync, instance: down}
            exp_annotations:
              summary: A sidecar's leader has no standby
              description: |-
                One replica of down leads, and no other could take over from it.
                Monitor page: http://down/
                Run:
                tlsync status --url http://down
              command: tlsync status --url http://down
              monitor_url: http://down/
              runbook_url: http://down/docs/runbook.md#tlsyncnostandby
              runbook: docs/runbook.md#tlsyncnostandby
          - exp_labels: {severity: warning, job: tlsync, instance: gone}
            exp_annotations:
              summary: A sidecar's leader has no standby
              description: |-
                One replica of gone leads, and no other could take over from it.
                Monitor page: http://gone/
                Run:
                tlsync status --url http://gone
              command: tlsync status --url http://gone
              monitor_url: http://gone/
              runbook_url: http://gone/docs/runbook.md#tlsyncnostandby
              runbook: docs/runbook.md#tlsyncnostandby
          - exp_labels: {severity: warning, job: tlsync, instance: cut}
            exp_annotations:
              summary: A sidecar's leader has no standby
              description: |-
                One replica of cut leads, and no other could take over from it.
                Monitor page: http://cut/
                Run:
                tlsync status --url http://cut
              command: tlsync status --url http://cut
              monitor_url: http://cut/
              runbook_url: http://cut/docs/runbook.md#tlsyncnostandby
              runbook: docs/runbook.md#tlsyncnostandby

  - name: A database that is away raises one alert, also once the former leader has died
    interval: 1m
    input_series:
      - {series: 'up{job="tlsync",instance="set",replica="a"}', values: 1x2 0x6}
      - {series: 'up{job="tlsync",instance="set",replica="b"}', values: 1x9}
      - {series: 'tlsync_leader{job="tlsync",instance="set",replica="a",cluster="eu"}', values: 1 0 0 stale}
      - {series: 'tlsync_leader{job="tlsync",instance="set",replica="b",cluster="eu"}', values: 0x9}
      - series: tlsync_up{job="tlsync",instance="set",replica="a",cluster="eu",stream="orders"}
        values: 1x2 stale
      - series: tlsync_state_saved{job="tlsync",instance="set",replica="a",cluster="eu",stream="orders"}
        values: 1 0 0 stale
      - series: tlsync_state_saved{job="tlsync",instance="set",replica="b",cluster="eu",stream=""}
        values: 1 0x8
    promql_expr_test:
      - expr: count by (alertname) (count_over_time(ALERTS{alertstate="firing"}[10m]))
        eval_time: 9m
        exp_samples: [{labels: '{alertname="TLSyncNoLeader"}', value: 1}]
    alert_rule_test:
      - alertname: TLSyncNoLeader
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, job: tlsync, instance: set, cluster: eu}
            exp_annotations:
              summary: No replica of a sidecar leads
              description: |-
                No replica of set holds the lock in its database. Nothing is saved, resumed or repaired, and a gap may go unnoticed. Do not restart them: bring the database back.
                Monitor page: http://set/
                Run:
                tlsync status --url http://set
              command: tlsync status --url http://set
              monitor_url: http://set/
              runbook_url: http://set/docs/runbook.md#tlsyncnoleader
              runbook: docs/runbook.md#tlsyncnoleader

  - name: Both replicas down, a leader that cannot save, and a lone sidecar without its file
    interval: 1m
    input_series:
      - {series: 'up{job="tlsync",instance="down",replica="a"}', values: 0x2}
      - {series: 'up{job="tlsync",instance="down",replica="b"}', values: 0x2}
      - {series: 'up{job="tlsync",instance="full",replica="a"}', values: 1x2}
      - {series: 'tlsync_leader{job="tlsync",instance="full",replica="a"}', values: 1x2}
      - {series: 'tlsync_state_saved{job="tlsync",instance="full",replica="a",stream="orders"}', values: 0x2}
      - {series: 'up{job="tlsync",instance="lone"}', values: 1x2}
      - {series: 'tlsync_leader{job="tlsync",instance="lone"}', values: 0x2}
      - {series: 'tlsync_state_saved{job="tlsync",instance="lone",stream="orders"}', values: 0x2}
    promql_expr_test:
      - expr: count by (alertname, instance, replica) (ALERTS{alertstate="firing"})
        eval_time: 2m
        exp_samples:
          - {labels: '{alertname="TLSyncExporterDown",instance="down"}', value: 1}
          - {labels: '{alertname="TLSyncStateNotSaved",instance="full"}', value: 1}
          - {labels: '{alertname="TLSyncStateNotSaved",instance="lone"}', value: 1}
