# Written from alerts/groups/changes.py by `make generate`.
# What the rows of a database's change stream show.
groups:
  - name: tlsync-changes
    rules:
      # One alert a stream, since one migration alters many tables.
      - alert: TLSyncSchemaChanged
        expr: |
          max without (replica, alertname, alertstate, severity) (
            count without (table) (increase(tlsync_schema_changes_total[15m]) > 0)
            unless last_over_time(tlsync_quiet[15m]) == 1
            unless last_over_time(tlsync_held[15m]) == 1
            or ALERTS{alertname="TLSyncSchemaChanged"} and on (job, instance, stream) (tlsync:recent_up unless tlsync_up)
          )
        labels:
          severity: warning
        annotations:
          summary: A table's schema has changed at the source
          description: >-
            {{ $url := print "http://" $labels.instance -}}
            {{ range query (printf `tlsync_url_info{job=%[1]q,instance=%[2]q,stream=%[3]q} or on ()
            instance:tlsync_url_info:last{job=%[1]q,instance=%[2]q}` $labels.job $labels.instance
            $labels.stream) | sortByLabel "url" -}}
            {{ $url = .Labels.url }}{{ end -}}
            {{ define "quote" }}{{ reReplaceAll `'` `'\''` . | reReplaceAll `^(.*[^\w./:-].*)$` `'$1'` }}{{ end -}}
            {{ $own := printf `{job=%[1]q,instance=%[2]q,stream=%[3]q}` $labels.job $labels.instance
            $labels.stream -}}
            The schema of {{ $value }} of the tables on {{ $labels.stream }} changed in the last 15 minutes. A
            receiver may reject the new rows, or drop a column.
            {{- range query (printf `topk(1, increase(tlsync_schema_changes_total%[1]s[15m]) > 0)` $own) }}
            The table with the most is {{ .Labels.table }}.
            {{- end }}

            Monitor page: {{ $url }}/?stream={{ urlquery $labels.stream }}

            Run:

            tlsync status --url {{ template "quote" $url }}
            {{- if or (match "^-" $labels.stream) }} --{{ end }} {{ template "quote" $labels.stream }}
          command: >-
            {{ $url := print "http://" $labels.instance -}}
            {{ range query (printf `tlsync_url_info{job=%[1]q,instance=%[2]q,stream=%[3]q} or on ()
            instance:tlsync_url_info:last{job=%[1]q,instance=%[2]q}` $labels.job $labels.instance
            $labels.stream) | sortByLabel "url" -}}
            {{ $url = .Labels.url }}{{ end -}}
            {{ define "quote" }}{{ reReplaceAll `'` `'\''` . | reReplaceAll `^(.*[^\w./:-].*)$` `'$1'` }}{{ end -}}
            tlsync status --url {{ template "quote" $url }}
            {{- if or (match "^-" $labels.stream) }} --{{ end }} {{ template "quote" $labels.stream }}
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
            {{ $url }}/docs/runbook.md#tlsyncschemachanged
          runbook: docs/runbook.md#tlsyncschemachanged

      - alert: TLSyncDisorder
        expr: |
          max without (replica, alertname, alertstate, severity) (
            count without (table) (increase(tlsync_disorder_total[15m]) > 0)
            unless last_over_time(tlsync_quiet[15m]) == 1
            or ALERTS{alertname="TLSyncDisorder"} and on (job, instance, stream) (tlsync:recent_up unless tlsync_up)
          )
        labels:
          severity: warning
        annotations:
          summary: Changes arrive out of order
          description: >-
            {{ $url := print "http://" $labels.instance -}}
            {{ range query (printf `tlsync_url_info{job=%[1]q,instance=%[2]q,stream=%[3]q} or on ()
            instance:tlsync_url_info:last{job=%[1]q,instance=%[2]q}` $labels.job $labels.instance
            $labels.stream) | sortByLabel "url" -}}
            {{ $url = .Labels.url }}{{ end -}}
            {{ define "quote" }}{{ reReplaceAll `'` `'\''` . | reReplaceAll `^(.*[^\w./:-].*)$` `'$1'` }}{{ end -}}
            {{ $own := printf `{job=%[1]q,instance=%[2]q,stream=%[3]q}` $labels.job $labels.instance
            $labels.stream -}}
            In {{ $value }} of the tables on {{ $labels.stream }}, a change came after a later one. A receiver
            may have overwritten a row with an older one.
            {{- range query (printf `topk(1, increase(tlsync_disorder_total%[1]s[15m]) > 0)` $own) }} The
            table with the most is {{ .Labels.table }}.
            {{- end }}

            Monitor page: {{ $url }}/?stream={{ urlquery $labels.stream }}

            Run:

            tlsync status --url {{ template "quote" $url }}
            {{- if or (match "^-" $labels.stream) }} --{{ end }} {{ template "quote" $labels.stream }}
          command: >-
            {{ $url := print "http://" $labels.instance -}}
            {{ range query (printf `tlsync_url_info{job=%[1]q,instance=%[2]q,stream=%[3]q} or on ()
            instance:tlsync_url_info:last{job=%[1]q,instance=%[2]q}` $labels.job $labels.instance
            $labels.stream) | sortByLabel "url" -}}
            {{ $url = .Labels.url }}{{ end -}}
            {{ define "quote" }}{{ reReplaceAll `'` `'\''` . | reReplaceAll `^(.*[^\w./:-].*)$` `'$1'` }}{{ end -}}
            tlsync status --url {{ template "quote" $url }}
            {{- if or (match "^-" $labels.stream) }} --{{ end }} {{ template "quote" $labels.stream }}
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
            {{ $url }}/docs/runbook.md#tlsyncdisorder
          runbook: docs/runbook.md#tlsyncdisorder

      - alert: TLSyncWrongFormat
        expr: |
          max without (replica, alertname, alertstate, severity) (
            tlsync_wrong_format == 1 unless ignoring (looks_like) tlsync_quiet == 1
            or ALERTS{alertname="TLSyncWrongFormat"} and on (job, instance, stream) (tlsync:recent_up unless tlsync_up)
          )
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: A stream is not in its configured format
          description: >-
            {{ $url := print "http://" $labels.instance -}}
            {{ range query (printf `tlsync_url_info{job=%[1]q,instance=%[2]q,stream=%[3]q} or on ()
            instance:tlsync_url_info:last{job=%[1]q,instance=%[2]q}` $labels.job $labels.instance
            $labels.stream) | sortByLabel "url" -}}
            {{ $url = .Labels.url }}{{ end -}}
            {{ define "quote" }}{{ reReplaceAll `'` `'\''` . | reReplaceAll `^(.*[^\w./:-].*)$` `'$1'` }}{{ end -}}
            The records of {{ $labels.stream }} look like {{ $labels.looks_like }}. Until its format says so,
            they are not checked.

            Monitor page: {{ $url }}/?stream={{ urlquery $labels.stream }}

            Run:

            tlsync status --url {{ template "quote" $url }}
            {{- if or (match "^-" $labels.stream) }} --{{ end }} {{ template "quote" $labels.stream }}
          command: >-
            {{ $url := print "http://" $labels.instance -}}
            {{ range query (printf `tlsync_url_info{job=%[1]q,instance=%[2]q,stream=%[3]q} or on ()
            instance:tlsync_url_info:last{job=%[1]q,instance=%[2]q}` $labels.job $labels.instance
            $labels.stream) | sortByLabel "url" -}}
            {{ $url = .Labels.url }}{{ end -}}
            {{ define "quote" }}{{ reReplaceAll `'` `'\''` . | reReplaceAll `^(.*[^\w./:-].*)$` `'$1'` }}{{ end -}}
            tlsync status --url {{ template "quote" $url }}
            {{- if or (match "^-" $labels.stream) }} --{{ end }} {{ template "quote" $labels.stream }}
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
            {{ $url }}/docs/runbook.md#tlsyncwrongformat
          runbook: docs/runbook.md#tlsyncwrongformat
