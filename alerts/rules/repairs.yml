# Written from alerts/groups/repairs.py by `make generate`.
# The vault, automatic repairs and outboxes.
groups:
  - name: tlsync-repairs
    rules:
      # A vault that has just been turned on needs some time to read the queue.
      - alert: TLSyncVaultNotCovering
        expr: |
          max without (replica, alertname, alertstate, severity) (
            tlsync_vault_up == 0 or tlsync_vault_uncovered_records > 0
            or ALERTS{alertname="TLSyncVaultNotCovering"} and on (job, instance, stream) (tlsync:recent_up unless tlsync_up)
          )
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: A vault no longer holds all that is uncommitted
          description: >-
            {{ $url := print "http://" $labels.instance -}}
            {{ range query (printf `tlsync_url_info{job=%[1]q,instance=%[2]q,stream=%[3]q} or on ()
            instance:tlsync_url_info:last{job=%[1]q,instance=%[2]q}` $labels.job $labels.instance
            $labels.stream) | sortByLabel "url" -}}
            {{ $url = .Labels.url }}{{ end -}}
            {{ define "quote" }}{{ reReplaceAll `'` `'\''` . | reReplaceAll `^(.*[^\w./:-].*)$` `'$1'` }}{{ end -}}
            {{ $own := printf `{job=%[1]q,instance=%[2]q,stream=%[3]q}` $labels.job $labels.instance
            $labels.stream -}}
            If Kafka lost records of {{ $labels.stream }} now, the vault could not give all of them back.
            {{- range query (printf `max(tlsync_vault_up%[1]s)` $own) }}
            {{- if .Value }} It lacks records that a receiver has yet to commit.
            {{- else }} It takes no new records, as when it is full or its key is wrong.
            {{- end }}
            {{- end }}

            Monitor page: {{ $url }}/?stream={{ urlquery $labels.stream }}

            Run:

            tlsync vault status --url {{ template "quote" $url }}
            {{- if or (match "^-" $labels.stream) }} --{{ end }} {{ template "quote" $labels.stream }}
          command: >-
            {{ $url := print "http://" $labels.instance -}}
            {{ range query (printf `tlsync_url_info{job=%[1]q,instance=%[2]q,stream=%[3]q} or on ()
            instance:tlsync_url_info:last{job=%[1]q,instance=%[2]q}` $labels.job $labels.instance
            $labels.stream) | sortByLabel "url" -}}
            {{ $url = .Labels.url }}{{ end -}}
            {{ define "quote" }}{{ reReplaceAll `'` `'\''` . | reReplaceAll `^(.*[^\w./:-].*)$` `'$1'` }}{{ end -}}
            tlsync vault status --url {{ template "quote" $url }}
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
            {{ $url }}/docs/runbook.md#tlsyncvaultnotcovering
          runbook: docs/runbook.md#tlsyncvaultnotcovering

      - alert: TLSyncRepairFailed
        expr: |
          max without (replica, alertname, alertstate, severity) (
            tlsync_repair_failed == 1 unless tlsync_held == 1
            or ALERTS{alertname="TLSyncRepairFailed"} and on (job, instance, stream) (tlsync:recent_up unless tlsync_up)
          )
        labels:
          severity: critical
        annotations:
          summary: An automatic repair could not finish
          description: >-
            {{ $url := print "http://" $labels.instance -}}
            {{ range query (printf `tlsync_url_info{job=%[1]q,instance=%[2]q,stream=%[3]q} or on ()
            instance:tlsync_url_info:last{job=%[1]q,instance=%[2]q}` $labels.job $labels.instance
            $labels.stream) | sortByLabel "url" -}}
            {{ $url = .Labels.url }}{{ end -}}
            {{ define "quote" }}{{ reReplaceAll `'` `'\''` . | reReplaceAll `^(.*[^\w./:-].*)$` `'$1'` }}{{ end -}}
            A repair of {{ $labels.stream }} was refused or broke off, and a receiver still has its gap or its
            stop.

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
            {{ $url }}/docs/runbook.md#tlsyncrepairfailed
          runbook: docs/runbook.md#tlsyncrepairfailed

      - alert: TLSyncRelaySilent
        expr: |
          max without (replica, alertname, alertstate, severity) (
            tlsync_silent_outboxes > 0
            or ALERTS{alertname="TLSyncRelaySilent"} and on (job, instance, stream) (tlsync:recent_up unless tlsync_up)
          )
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: The relay of an outbox is not heard
          description: >-
            {{ $url := print "http://" $labels.instance -}}
            {{ range query (printf `tlsync_url_info{job=%[1]q,instance=%[2]q,stream=%[3]q} or on ()
            instance:tlsync_url_info:last{job=%[1]q,instance=%[2]q}` $labels.job $labels.instance
            $labels.stream) | sortByLabel "url" -}}
            {{ $url = .Labels.url }}{{ end -}}
            {{ define "quote" }}{{ reReplaceAll `'` `'\''` . | reReplaceAll `^(.*[^\w./:-].*)$` `'$1'` }}{{ end -}}
            An outbox of {{ $labels.stream }} may hold records that are not sent, and could not send lost ones
            again. Check that its relay runs.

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
            {{ $url }}/docs/runbook.md#tlsyncrelaysilent
          runbook: docs/runbook.md#tlsyncrelaysilent
