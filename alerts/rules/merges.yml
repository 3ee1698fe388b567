# Written from alerts/groups/merges.py by `make generate`.
# A merge's name is in the label `merge`, since Prometheus keeps `job` for itself.
groups:
  - name: tlsync-merges
    rules:
      # `for` leaves time for a run that ended just before its deadline to be reported.
      - alert: TLSyncMergeLate
        expr: |
          max without (replica, alertname, alertstate, severity) (
            tlsync_merge_late == 1
            or ALERTS{alertname="TLSyncMergeLate"} and on (job, instance, stream) (tlsync:recent_up unless tlsync_up)
          )
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: A daily merge has missed its deadline
          description: >-
            {{ $url := print "http://" $labels.instance -}}
            {{ range query (printf `tlsync_url_info{job=%[1]q,instance=%[2]q,stream=%[3]q} or on ()
            instance:tlsync_url_info:last{job=%[1]q,instance=%[2]q}` $labels.job $labels.instance
            $labels.stream) | sortByLabel "url" -}}
            {{ $url = .Labels.url }}{{ end -}}
            {{ define "quote" }}{{ reReplaceAll `'` `'\''` . | reReplaceAll `^(.*[^\w./:-].*)$` `'$1'` }}{{ end -}}
            {{ $labels.merge }} on {{ $labels.stream }} has a day that is past its deadline and not merged.
            {{- range query (printf `max by (cause) (tlsync_merge_state{job=%q,instance=%q,merge=%q}) == 1`
            $labels.job $labels.instance $labels.merge) }} The status of the last full day is
            `{{ .Labels.cause }}`.{{ end }}

            Monitor page: {{ $url }}/?stream={{ urlquery $labels.stream }}

            Run:

            tlsync job why --url {{ template "quote" $url }}
            {{- if or (match "^-" $labels.merge) }} --{{ end }} {{ template "quote" $labels.merge }}
          command: >-
            {{ $url := print "http://" $labels.instance -}}
            {{ range query (printf `tlsync_url_info{job=%[1]q,instance=%[2]q,stream=%[3]q} or on ()
            instance:tlsync_url_info:last{job=%[1]q,instance=%[2]q}` $labels.job $labels.instance
            $labels.stream) | sortByLabel "url" -}}
            {{ $url = .Labels.url }}{{ end -}}
            {{ define "quote" }}{{ reReplaceAll `'` `'\''` . | reReplaceAll `^(.*[^\w./:-].*)$` `'$1'` }}{{ end -}}
            tlsync job why --url {{ template "quote" $url }}
            {{- if or (match "^-" $labels.merge) }} --{{ end }} {{ template "quote" $labels.merge }}
          monitor_url: >-
            {{ $url := print "http://" $labels.instance -}}
            {{ range query (printf `tlsync_url_info{job=%[1]q,instance=%[2]q,stream=%[3]q} or on ()
            instance:tlsync_url_info:last{job=%[1]q,instance=%[2]q}` $labels.job $labels.instance
            $labels.stream) | sortByLabel "url" -}}
            {{ $url = .Labels.url }}{{ end -}}
            {{ $url }}/?stream={{ urlquery $labels.stream }}
          runbook_url: >-
            {{ $url := print "http://" $labels.instance -}}
            {{ range query (printf `tlsync_url_info{job=%[1]q,instance=%[2]q,stream=%[3]q} or on ()
            instance:tlsync_url_info:last{job=%[1]q,instance=%[2]q}` $labels.job $labels.instance
            $labels.stream) | sortByLabel "url" -}}
            {{ $url = .Labels.url }}{{ end -}}
            {{ $url }}/docs/runbook.md#tlsyncmergelate
          runbook: docs/runbook.md#tlsyncmergelate

      - alert: TLSyncMergeBlocked
        expr: |
          max without (replica, alertname, alertstate, severity) (
            tlsync_merge_blocked_days > 0
            or ALERTS{alertname="TLSyncMergeBlocked"} and on (job, instance, stream) (tlsync:recent_up unless tlsync_up)
          )
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: One bad day blocks the merges after it
          description: >-
            {{ $url := print "http://" $labels.instance -}}
            {{ range query (printf `tlsync_url_info{job=%[1]q,instance=%[2]q,stream=%[3]q} or on ()
            instance:tlsync_url_info:last{job=%[1]q,instance=%[2]q}` $labels.job $labels.instance
            $labels.stream) | sortByLabel "url" -}}
            {{ $url = .Labels.url }}{{ end -}}
            {{ define "quote" }}{{ reReplaceAll `'` `'\''` . | reReplaceAll `^(.*[^\w./:-].*)$` `'$1'` }}{{ end -}}
            The days of {{ $labels.merge }} on {{ $labels.stream }} that wait behind an earlier one now number
            {{ $value }}.

            Monitor page: {{ $url }}/?stream={{ urlquery $labels.stream }}

            Run:

            tlsync job why --url {{ template "quote" $url }}
            {{- if or (match "^-" $labels.merge) }} --{{ end }} {{ template "quote" $labels.merge }}
          command: >-
            {{ $url := print "http://" $labels.instance -}}
            {{ range query (printf `tlsync_url_info{job=%[1]q,instance=%[2]q,stream=%[3]q} or on ()
            instance:tlsync_url_info:last{job=%[1]q,instance=%[2]q}` $labels.job $labels.instance
            $labels.stream) | sortByLabel "url" -}}
            {{ $url = .Labels.url }}{{ end -}}
            {{ define "quote" }}{{ reReplaceAll `'` `'\''` . | reReplaceAll `^(.*[^\w./:-].*)$` `'$1'` }}{{ end -}}
            tlsync job why --url {{ template "quote" $url }}
            {{- if or (match "^-" $labels.merge) }} --{{ end }} {{ template "quote" $labels.merge }}
          monitor_url: >-
            {{ $url := print "http://" $labels.instance -}}
            {{ range query (printf `tlsync_url_info{job=%[1]q,instance=%[2]q,stream=%[3]q} or on ()
            instance:tlsync_url_info:last{job=%[1]q,instance=%[2]q}` $labels.job $labels.instance
            $labels.stream) | sortByLabel "url" -}}
            {{ $url = .Labels.url }}{{ end -}}
            {{ $url }}/?stream={{ urlquery $labels.stream }}
          runbook_url: >-
            {{ $url := print "http://" $labels.instance -}}
            {{ range query (printf `tlsync_url_info{job=%[1]q,instance=%[2]q,stream=%[3]q} or on ()
            instance:tlsync_url_info:last{job=%[1]q,instance=%[2]q}` $labels.job $labels.instance
            $labels.stream) | sortByLabel "url" -}}
            {{ $url = .Labels.url }}{{ end -}}
            {{ $url }}/docs/runbook.md#tlsyncmergeblocked
          runbook: docs/runbook.md#tlsyncmergeblocked

      - alert: TLSyncMergeUnwatched
        expr: |
          max without (replica, alertname, alertstate, severity) (
            tlsync_dataworks_up == 0
            or ALERTS{alertname="TLSyncMergeUnwatched"} and on (job, instance, stream) (tlsync:recent_up unless tlsync_up)
          )
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: DataWorks cannot be asked about a merge
          description: >-
            {{ $url := print "http://" $labels.instance -}}
            {{ range query (printf `tlsync_url_info{job=%[1]q,instance=%[2]q,stream=%[3]q} or on ()
            instance:tlsync_url_info:last{job=%[1]q,instance=%[2]q}` $labels.job $labels.instance
            $labels.stream) | sortByLabel "url" -}}
            {{ $url = .Labels.url }}{{ end -}}
            {{ define "quote" }}{{ reReplaceAll `'` `'\''` . | reReplaceAll `^(.*[^\w./:-].*)$` `'$1'` }}{{ end -}}
            DataWorks cannot be asked about {{ $labels.merge }} on {{ $labels.stream }}, so what is shown of
            it may be old.

            Monitor page: {{ $url }}/?stream={{ urlquery $labels.stream }}

            Run:

            tlsync job why --url {{ template "quote" $url }}
            {{- if or (match "^-" $labels.merge) }} --{{ end }} {{ template "quote" $labels.merge }}
          command: >-
            {{ $url := print "http://" $labels.instance -}}
            {{ range query (printf `tlsync_url_info{job=%[1]q,instance=%[2]q,stream=%[3]q} or on ()
            instance:tlsync_url_info:last{job=%[1]q,instance=%[2]q}` $labels.job $labels.instance
            $labels.stream) | sortByLabel "url" -}}
            {{ $url = .Labels.url }}{{ end -}}
            {{ define "quote" }}{{ reReplaceAll `'` `'\''` . | reReplaceAll `^(.*[^\w./:-].*)$` `'$1'` }}{{ end -}}
            tlsync job why --url {{ template "quote" $url }}
            {{- if or (match "^-" $labels.merge) }} --{{ end }} {{ template "quote" $labels.merge }}
          monitor_url: >-
            {{ $url := print "http://" $labels.instance -}}
            {{ range query (printf `tlsync_url_info{job=%[1]q,instance=%[2]q,stream=%[3]q} or on ()
            instance:tlsync_url_info:last{job=%[1]q,instance=%[2]q}` $labels.job $labels.instance
            $labels.stream) | sortByLabel "url" -}}
            {{ $url = .Labels.url }}{{ end -}}
            {{ $url }}/?stream={{ urlquery $labels.stream }}
          runbook_url: >-
            {{ $url := print "http://" $labels.instance -}}
            {{ range query (printf `tlsync_url_info{job=%[1]q,instance=%[2]q,stream=%[3]q} or on ()
            instance:tlsync_url_info:last{job=%[1]q,instance=%[2]q}` $labels.job $labels.instance
            $labels.stream) | sortByLabel "url" -}}
            {{ $url = .Labels.url }}{{ end -}}
            {{ $url }}/docs/runbook.md#tlsyncmergeunwatched
          runbook: docs/runbook.md#tlsyncmergeunwatched
