# Written from alerts/groups/freshness.py by `make generate`.
# An objective for the share of time in which each receiver is fresh, and its burn-rate alert.
groups:
  - name: tlsync-freshness
    interval: 1m
    rules:
      # The objective. The alert suits values from 0.95 to 0.999.
      - record: tlsync:freshness_objective:ratio
        expr: |
          vector(0.99)

      # 0 while the state is `ok`, and 1 in any other, `unknown` included. A receiver that is quiet, or
      # `waiting` after a repair, is not measured.
      - record: receiver:tlsync_stale:max
        expr: |
          max without (replica, state) (
            1 - tlsync_receiver_state{state="ok"}
            unless ignoring (state) tlsync_receiver_state{state="waiting"} == 1
            unless ignoring (state) tlsync_receiver_quiet == 1
          )

      # Not an average, which a new sidecar's first minutes would decide alone.
      - record: receiver:tlsync_stale:ratio_5m
        expr: |
          clamp_max(sum_over_time(receiver:tlsync_stale:max[5m:1m]) / 5, 1)

      # Not an average, which a new sidecar's first minutes would decide alone.
      - record: receiver:tlsync_stale:ratio_30m
        expr: |
          clamp_max(sum_over_time(receiver:tlsync_stale:max[30m:1m]) / 30, 1)

      # Not an average, which a new sidecar's first minutes would decide alone.
      - record: receiver:tlsync_stale:ratio_1h
        expr: |
          clamp_max(sum_over_time(receiver:tlsync_stale:max[1h:1m]) / 60, 1)

      # Not an average, which a new sidecar's first minutes would decide alone.
      - record: receiver:tlsync_stale:ratio_6h
        expr: |
          clamp_max(sum_over_time(receiver:tlsync_stale:max[6h:1m]) / 360, 1)

      # Present while it is stale and someone knows: by another page, a stop or a hold.
      - record: receiver:tlsync_stale:known
        expr: |
          receiver:tlsync_stale:max == 1 and on (job, instance, stream, receiver) (
            ALERTS{alertname=~"TLSync.+", alertname!="TLSyncFreshnessBurn",
              severity="critical", alertstate="firing"}
            or tlsync_receiver_stopped == 1
          )
          or receiver:tlsync_stale:max == 1 and on (job, instance, stream) (
            ALERTS{alertname=~"TLSync(SourceDown|ExporterStale|SocketHalted)",
              alertstate="firing"}
            or tlsync_held == 1
          )

      # The SRE workbook's two paging conditions: 2% of 30 days' error budget spent in an hour, or 5% in six.
      # A window that holds a known incident does not count. An inhibit rule would end with that incident's
      # alert, and page for the catching up that follows.
      - alert: TLSyncFreshnessBurn
        expr: |
          max without (replica, alertname, alertstate, severity) (
            (
              receiver:tlsync_stale:ratio_1h / scalar(1 - tlsync:freshness_objective:ratio) > 14.4
              and receiver:tlsync_stale:ratio_5m / scalar(1 - tlsync:freshness_objective:ratio)
                > 14.4
              unless last_over_time(receiver:tlsync_stale:known[1h])
              or
              receiver:tlsync_stale:ratio_6h / scalar(1 - tlsync:freshness_objective:ratio) > 6
              and receiver:tlsync_stale:ratio_30m / scalar(1 - tlsync:freshness_objective:ratio) > 6
              unless last_over_time(receiver:tlsync_stale:known[6h])
            )
            and receiver:tlsync_stale:max
            or ALERTS{alertname="TLSyncFreshnessBurn"} and on (job, instance, stream) (tlsync:recent_up unless tlsync_up)
          )
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: A receiver is stale too often for its freshness objective
          description: >-
            {{ $url := print "http://" $labels.instance -}}
            {{ range query (printf `tlsync_url_info{job=%[1]q,instance=%[2]q,stream=%[3]q} or on ()
            instance:tlsync_url_info:last{job=%[1]q,instance=%[2]q}` $labels.job $labels.instance
            $labels.stream) | sortByLabel "url" -}}
            {{ $url = .Labels.url }}{{ end -}}
            {{ define "quote" }}{{ reReplaceAll `'` `'\''` . | reReplaceAll `^(.*[^\w./:-].*)$` `'$1'` }}{{ end -}}
            {{ $own := printf `{job=%[1]q,instance=%[2]q,stream=%[3]q,receiver=%[4]q}` $labels.job
            $labels.instance $labels.stream $labels.receiver -}}
            {{ $labels.receiver }} on {{ $labels.stream }} spends its error budget for freshness
            {{ $value | printf "%.0f" }} times as fast as the objective allows.
            {{- range query (printf `max by (state) (tlsync_receiver_state%[1]s) == 1` $own) }} Its state is
            now `{{ .Labels.state }}`.
            {{- end }}

            Monitor page:
            {{ $url }}/?stream={{ urlquery $labels.stream }}&receiver={{ urlquery $labels.receiver }}

            Run:

            tlsync status --url {{ template "quote" $url }}
            {{- if or (match "^-" $labels.stream) (match "^-" $labels.receiver) }} --{{ end }}
            {{ template "quote" $labels.stream }} {{ template "quote" $labels.receiver }}
          command: >-
            {{ $url := print "http://" $labels.instance -}}
            {{ range query (printf `tlsync_url_info{job=%[1]q,instance=%[2]q,stream=%[3]q} or on ()
            instance:tlsync_url_info:last{job=%[1]q,instance=%[2]q}` $labels.job $labels.instance
            $labels.stream) | sortByLabel "url" -}}
            {{ $url = .Labels.url }}{{ end -}}
            {{ define "quote" }}{{ reReplaceAll `'` `'\''` . | reReplaceAll `^(.*[^\w./:-].*)$` `'$1'` }}{{ end -}}
            tlsync status --url {{ template "quote" $url }}
            {{- if or (match "^-" $labels.stream) (match "^-" $labels.receiver) }} --{{ end }}
            {{ template "quote" $labels.stream }} {{ template "quote" $labels.receiver }}
          monitor_url: >-
            {{ $url := print "http://" $labels.instance -}}
            {{ range query (printf `tlsync_url_info{job=%[1]q,instance=%[2]q,stream=%[3]q} or on ()
            instance:tlsync_url_info:last{job=%[1]q,instance=%[2]q}` $labels.job $labels.instance
            $labels.stream) | sortByLabel "url" -}}
            {{ $url = .Labels.url }}{{ end -}}
            {{ $url }}/?stream={{ urlquery $labels.stream }}&receiver={{ urlquery $labels.receiver }}
          runbook_url: >-
            {{ $url := print "http://" $labels.instance -}}
            {{ range query (printf `tlsync_url_info{job=%[1]q,instance=%[2]q,stream=%[3]q} or on ()
            instance:tlsync_url_info:last{job=%[1]q,instance=%[2]q}` $labels.job $labels.instance
            $labels.stream) | sortByLabel "url" -}}
            {{ $url = .Labels.url }}{{ end -}}
            {{ $url }}/docs/runbook.md#tlsyncfreshnessburn
          runbook: docs/runbook.md#tlsyncfreshnessburn
