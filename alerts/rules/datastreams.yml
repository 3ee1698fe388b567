# Written from alerts/groups/datastreams.py by `make generate`.
# GoldenGate Data Streams. No other stream has these series.
groups:
  - name: tlsync-datastreams
    rules:
      - alert: TLSyncSocketHalted
        expr: |
          max without (replica, alertname, alertstate, severity) (
            tlsync_socket_halted == 1
            or ALERTS{alertname="TLSyncSocketHalted"} and on (job, instance, stream) (tlsync:recent_up unless tlsync_up)
          )
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: A sidecar has given up connecting to a data stream
          description: >-
            {{ $url := print "http://" $labels.instance -}}
            {{ range query (printf `tlsync_url_info{job=%[1]q,instance=%[2]q,stream=%[3]q} or on ()
            instance:tlsync_url_info:last{job=%[1]q,instance=%[2]q}` $labels.job $labels.instance
            $labels.stream) | sortByLabel "url" -}}
            {{ $url = .Labels.url }}{{ end -}}
            {{ define "quote" }}{{ reReplaceAll `'` `'\''` . | reReplaceAll `^(.*[^\w./:-].*)$` `'$1'` }}{{ end -}}
            {{ $labels.instance }} no longer tries to read {{ $labels.stream }}.
            The cause is `{{ $labels.cause }}`
            {{- if eq $labels.cause "credentials" }}: the service refuses the sidecar's login
            {{- else if eq $labels.cause "position" }}: the service refuses the sidecar's position, whose
            trail may be purged
            {{- else if eq $labels.cause "size" }}: a message is larger than socket.max_message
            {{- end }}.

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
            {{ $url }}/docs/runbook.md#tlsyncsockethalted
          runbook: docs/runbook.md#tlsyncsockethalted

      # The sidecar has waited `silent_after` already. `for` lets a restarted one catch up.
      - alert: TLSyncSocketSilent
        expr: |
          max without (replica, alertname, alertstate, severity) (
            tlsync_socket_silent == 1 unless tlsync_held == 1
            or ALERTS{alertname="TLSyncSocketSilent"} and on (job, instance, stream) (tlsync:recent_up unless tlsync_up)
          )
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: A data stream is connected, but nothing comes
          description: >-
            {{ $url := print "http://" $labels.instance -}}
            {{ range query (printf `tlsync_url_info{job=%[1]q,instance=%[2]q,stream=%[3]q} or on ()
            instance:tlsync_url_info:last{job=%[1]q,instance=%[2]q}` $labels.job $labels.instance
            $labels.stream) | sortByLabel "url" -}}
            {{ $url = .Labels.url }}{{ end -}}
            {{ define "quote" }}{{ reReplaceAll `'` `'\''` . | reReplaceAll `^(.*[^\w./:-].*)$` `'$1'` }}{{ end -}}
            The socket of {{ $labels.stream }} is alive, and has carried no change for its silent_after. The
            Extract or its trail may have stopped.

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
            {{ $url }}/docs/runbook.md#tlsyncsocketsilent
          runbook: docs/runbook.md#tlsyncsocketsilent

      - alert: TLSyncStreamNotRunning
        expr: |
          max without (replica, alertname, alertstate, severity) (
            tlsync_datastream_running == 0 unless tlsync_held == 1
            or ALERTS{alertname="TLSyncStreamNotRunning"} and on (job, instance, stream) (tlsync:recent_up unless tlsync_up)
          )
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: GoldenGate says that a data stream is not running
          description: >-
            {{ $url := print "http://" $labels.instance -}}
            {{ range query (printf `tlsync_url_info{job=%[1]q,instance=%[2]q,stream=%[3]q} or on ()
            instance:tlsync_url_info:last{job=%[1]q,instance=%[2]q}` $labels.job $labels.instance
            $labels.stream) | sortByLabel "url" -}}
            {{ $url = .Labels.url }}{{ end -}}
            {{ define "quote" }}{{ reReplaceAll `'` `'\''` . | reReplaceAll `^(.*[^\w./:-].*)$` `'$1'` }}{{ end -}}
            GoldenGate lists {{ $labels.stream }} as paused, stopped or the like.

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
            {{ $url }}/docs/runbook.md#tlsyncstreamnotrunning
          runbook: docs/runbook.md#tlsyncstreamnotrunning

      - alert: TLSyncAtMostOnce
        expr: |
          max without (replica, alertname, alertstate, severity) (
            tlsync_datastream_at_most_once == 1
            or ALERTS{alertname="TLSyncAtMostOnce"} and on (job, instance, stream) (tlsync:recent_up unless tlsync_up)
          )
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: A data stream may skip records silently
          description: >-
            {{ $url := print "http://" $labels.instance -}}
            {{ range query (printf `tlsync_url_info{job=%[1]q,instance=%[2]q,stream=%[3]q} or on ()
            instance:tlsync_url_info:last{job=%[1]q,instance=%[2]q}` $labels.job $labels.instance
            $labels.stream) | sortByLabel "url" -}}
            {{ $url = .Labels.url }}{{ end -}}
            {{ define "quote" }}{{ reReplaceAll `'` `'\''` . | reReplaceAll `^(.*[^\w./:-].*)$` `'$1'` }}{{ end -}}
            The qualityOfService of {{ $labels.stream }} is atMostOnce. A receiver whose position is no longer
            retained goes on without what it missed.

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
            {{ $url }}/docs/runbook.md#tlsyncatmostonce
          runbook: docs/runbook.md#tlsyncatmostonce

      - alert: TLSyncStreamReconfigured
        expr: |
          max without (replica, alertname, alertstate, severity) (
            increase(tlsync_datastream_config_changes_total[15m]) > 0
            unless last_over_time(tlsync_held[15m]) == 1
            or ALERTS{alertname="TLSyncStreamReconfigured"} and on (job, instance, stream) (tlsync:recent_up unless tlsync_up)
          )
        labels:
          severity: warning
        annotations:
          summary: A data stream's configuration has changed
          description: >-
            {{ $url := print "http://" $labels.instance -}}
            {{ range query (printf `tlsync_url_info{job=%[1]q,instance=%[2]q,stream=%[3]q} or on ()
            instance:tlsync_url_info:last{job=%[1]q,instance=%[2]q}` $labels.job $labels.instance
            $labels.stream) | sortByLabel "url" -}}
            {{ $url = .Labels.url }}{{ end -}}
            {{ define "quote" }}{{ reReplaceAll `'` `'\''` . | reReplaceAll `^(.*[^\w./:-].*)$` `'$1'` }}{{ end -}}
            {{ $labels.stream }} may now carry other tables or fields.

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
            {{ $url }}/docs/runbook.md#tlsyncstreamreconfigured
          runbook: docs/runbook.md#tlsyncstreamreconfigured

      - alert: TLSyncPositionContested
        expr: |
          max without (replica, alertname, alertstate, severity) (
            tlsync_position_contested == 1 unless tlsync_receiver_quiet == 1
            or ALERTS{alertname="TLSyncPositionContested"} and on (job, instance, stream) (tlsync:recent_up unless tlsync_up)
          )
        labels:
          severity: warning
        annotations:
          summary: Two instances write one receiver's position
          description: >-
            {{ $url := print "http://" $labels.instance -}}
            {{ range query (printf `tlsync_url_info{job=%[1]q,instance=%[2]q,stream=%[3]q} or on ()
            instance:tlsync_url_info:last{job=%[1]q,instance=%[2]q}` $labels.job $labels.instance
            $labels.stream) | sortByLabel "url" -}}
            {{ $url = .Labels.url }}{{ end -}}
            {{ define "quote" }}{{ reReplaceAll `'` `'\''` . | reReplaceAll `^(.*[^\w./:-].*)$` `'$1'` }}{{ end -}}
            Two instances of {{ $labels.receiver }} on {{ $labels.stream }} move its position alternately, so
            records may be skipped or applied twice.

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
            {{ $url }}/docs/runbook.md#tlsyncpositioncontested
          runbook: docs/runbook.md#tlsyncpositioncontested

      - alert: TLSyncReceiverDisconnected
        expr: |
          max without (replica, alertname, alertstate, severity) (
            tlsync_receiver_socket_connected == 0 unless tlsync_receiver_quiet == 1
            or ALERTS{alertname="TLSyncReceiverDisconnected"} and on (job, instance, stream) (tlsync:recent_up unless tlsync_up)
          )
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: A receiver reports that its socket is down
          description: >-
            {{ $url := print "http://" $labels.instance -}}
            {{ range query (printf `tlsync_url_info{job=%[1]q,instance=%[2]q,stream=%[3]q} or on ()
            instance:tlsync_url_info:last{job=%[1]q,instance=%[2]q}` $labels.job $labels.instance
            $labels.stream) | sortByLabel "url" -}}
            {{ $url = .Labels.url }}{{ end -}}
            {{ define "quote" }}{{ reReplaceAll `'` `'\''` . | reReplaceAll `^(.*[^\w./:-].*)$` `'$1'` }}{{ end -}}
            {{ $labels.receiver }} has not been connected to {{ $labels.stream }} for 5 minutes.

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
            {{ $url }}/docs/runbook.md#tlsyncreceiverdisconnected
          runbook: docs/runbook.md#tlsyncreceiverdisconnected
