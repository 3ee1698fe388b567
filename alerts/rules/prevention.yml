# Written from alerts/groups/prevention.py by `make generate`.
# Nothing is lost yet. Headroom is compared with the time that the record has already waited, so that one rule
# suits an hour's retention and a month's. Over OTLP, the last headroom outlasts the queue, hence the test of
# its depth.
groups:
  - name: tlsync-prevention
    rules:
      - alert: TLSyncRetentionNear
        expr: |
          max without (replica, alertname, alertstate, severity) (
            tlsync_retention_headroom_seconds
            < timestamp(tlsync_queue_oldest_timestamp_seconds)
              - tlsync_queue_oldest_timestamp_seconds
            unless tlsync_receiver_quiet == 1 unless tlsync_queue_depth == 0
            or ALERTS{alertname="TLSyncRetentionNear"} and on (job, instance, stream) (tlsync:recent_up unless tlsync_up)
          )
        labels:
          severity: warning
        annotations:
          summary: A queued record has used up half of its retention
          description: >-
            {{ $url := print "http://" $labels.instance -}}
            {{ range query (printf `tlsync_url_info{job=%[1]q,instance=%[2]q,stream=%[3]q} or on ()
            instance:tlsync_url_info:last{job=%[1]q,instance=%[2]q}` $labels.job $labels.instance
            $labels.stream) | sortByLabel "url" -}}
            {{ $url = .Labels.url }}{{ end -}}
            {{ define "quote" }}{{ reReplaceAll `'` `'\''` . | reReplaceAll `^(.*[^\w./:-].*)$` `'$1'` }}{{ end -}}
            {{ $own := printf `{job=%[1]q,instance=%[2]q,stream=%[3]q,receiver=%[4]q}` $labels.job
            $labels.instance $labels.stream $labels.receiver -}}
            Kafka may delete the oldest record that waits for {{ $labels.receiver }} on {{ $labels.stream }}
            in {{ $value | humanizeDuration }}.
            {{- range query (printf `max by (state) (tlsync_receiver_state%[1]s) == 1` $own) }} The receiver's
            state is `{{ .Labels.state }}`.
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
            {{ $url }}/docs/runbook.md#tlsyncretentionnear
          runbook: docs/runbook.md#tlsyncretentionnear

      - alert: TLSyncRetentionImminent
        expr: |
          max without (replica, alertname, alertstate, severity) (
            tlsync_retention_headroom_seconds
            < (timestamp(tlsync_queue_oldest_timestamp_seconds)
              - tlsync_queue_oldest_timestamp_seconds) / 3
            unless tlsync_receiver_quiet == 1 unless tlsync_queue_depth == 0
            or ALERTS{alertname="TLSyncRetentionImminent"} and on (job, instance, stream) (tlsync:recent_up unless tlsync_up)
          )
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: Retention is about to delete a queued record
          description: >-
            {{ $url := print "http://" $labels.instance -}}
            {{ range query (printf `tlsync_url_info{job=%[1]q,instance=%[2]q,stream=%[3]q} or on ()
            instance:tlsync_url_info:last{job=%[1]q,instance=%[2]q}` $labels.job $labels.instance
            $labels.stream) | sortByLabel "url" -}}
            {{ $url = .Labels.url }}{{ end -}}
            {{ define "quote" }}{{ reReplaceAll `'` `'\''` . | reReplaceAll `^(.*[^\w./:-].*)$` `'$1'` }}{{ end -}}
            {{ $own := printf `{job=%[1]q,instance=%[2]q,stream=%[3]q,receiver=%[4]q}` $labels.job
            $labels.instance $labels.stream $labels.receiver -}}
            Kafka may delete the oldest record that waits for {{ $labels.receiver }} on {{ $labels.stream }}
            in {{ $value | humanizeDuration }}. Raise the topic's retention now.
            {{- range query (printf `max by (state) (tlsync_receiver_state%[1]s) == 1` $own) }} The receiver's
            state is `{{ .Labels.state }}`.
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
            {{ $url }}/docs/runbook.md#tlsyncretentionimminent
          runbook: docs/runbook.md#tlsyncretentionimminent

      # The window keeps the alert firing if Kafka fails to answer one doctor run.
      - alert: TLSyncLossRisk
        expr: |
          max without (replica, alertname, alertstate, severity) (
            last_over_time(tlsync_doctor_risk[10m]) == 1
            unless ignoring (check) last_over_time(tlsync_quiet[10m]) == 1
            or ALERTS{alertname="TLSyncLossRisk"} and on (job, instance, stream) (tlsync:recent_up unless tlsync_up)
          )
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: A stream is set up in a way that can lose data
          description: >-
            {{ $url := print "http://" $labels.instance -}}
            {{ range query (printf `tlsync_url_info{job=%[1]q,instance=%[2]q,stream=%[3]q} or on ()
            instance:tlsync_url_info:last{job=%[1]q,instance=%[2]q}` $labels.job $labels.instance
            $labels.stream) | sortByLabel "url" -}}
            {{ $url = .Labels.url }}{{ end -}}
            {{ define "quote" }}{{ reReplaceAll `'` `'\''` . | reReplaceAll `^(.*[^\w./:-].*)$` `'$1'` }}{{ end -}}
            {{ $labels.stream }} can lose data.
            It fails the check `{{ $labels.check }}`
            {{- if eq $labels.check "retention_time" }}: retention.ms is shorter than a receiver may be away
            {{- else if eq $labels.check "retention_size" }}: retention.bytes fills up sooner than a receiver
            may be back
            {{- else if eq $labels.check "compaction" }}: compaction may delete records that are still needed
            {{- else if eq $labels.check "transactions" }}: a row that Debezium never delivers would go
            unnoticed
            {{- else if eq $labels.check "replication" }}: a partition has only one replica
            {{- else if eq $labels.check "min_in_sync" }}: min.insync.replicas is 1
            {{- else if eq $labels.check "unclean_election" }}: a replica that is behind may become the leader
            {{- else if eq $labels.check "rights" }}: the sidecar lacks a right on the topic or a group
            {{- else if eq $labels.check "auto_creation" }}: a deleted topic would come back empty by itself
            {{- else if eq $labels.check "log_directories" }}: a broker keeps its logs in a temporary folder
            {{- else if eq $labels.check "offset_expiry" }}: a group's offsets may expire while it is away
            {{- else if eq $labels.check "partitions" }}: one origin's records are on several partitions
            {{- else if eq $labels.check "message_size" }}: a record is close to max.message.bytes
            {{- else if eq $labels.check "versions" }}: legacy changesets have no link to check
            {{- else if eq $labels.check "sender_ahead" }}: the sender has sent changesets that the topic
            lacks
            {{- end }}.

            Monitor page: {{ $url }}/?stream={{ urlquery $labels.stream }}

            Run:

            tlsync doctor --url {{ template "quote" $url }}
            {{- if or (match "^-" $labels.stream) }} --{{ end }} {{ template "quote" $labels.stream }}
          command: >-
            {{ $url := print "http://" $labels.instance -}}
            {{ range query (printf `tlsync_url_info{job=%[1]q,instance=%[2]q,stream=%[3]q} or on ()
            instance:tlsync_url_info:last{job=%[1]q,instance=%[2]q}` $labels.job $labels.instance
            $labels.stream) | sortByLabel "url" -}}
            {{ $url = .Labels.url }}{{ end -}}
            {{ define "quote" }}{{ reReplaceAll `'` `'\''` . | reReplaceAll `^(.*[^\w./:-].*)$` `'$1'` }}{{ end -}}
            tlsync doctor --url {{ template "quote" $url }}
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
            {{ $url }}/docs/runbook.md#tlsynclossrisk
          runbook: docs/runbook.md#tlsynclossrisk
