{{/* It always holds "tlsync", by which the rules know a sidecar's job. */}}
{{- define "tlsync.name" -}}
{{ .Release.Name }}{{ if not (contains "tlsync" .Release.Name) }}-tlsync{{ end }}
{{- end }}

{{- define "tlsync.selector" -}}
app.kubernetes.io/name: tlsync
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* Takes the root, the object's name and more labels. */}}
{{- define "tlsync.metadata" -}}
{{- $root := index . 0 -}}
name: {{ index . 1 | quote }}
namespace: {{ $root.Release.Namespace | quote }}
labels:
  {{- merge (include "tlsync.selector" $root | fromYaml) (index . 2) | toYaml | nindent 2 }}
{{- end }}

{{/* Takes a set. Keeps its replicas on different nodes, wherever more than one can run them. */}}
{{- define "tlsync.spread" -}}
topologyKey: kubernetes.io/hostname
maxSkew: 1
whenUnsatisfiable: DoNotSchedule
labelSelector: {matchLabels: {{ toJson .selector }}}
matchLabelKeys: [pod-template-hash] # Else the old pods of a rollout would count too.
nodeTaintsPolicy: Honor # Else a lost or drained node would count as room for a pod.
{{- end }}

{{/* Takes a set and a path. */}}
{{- define "tlsync.probe" -}}
{{- if eq (first .).probe "tcp" -}}
tcpSocket: {port: tlsync}
{{- else -}}
httpGet: {path: {{ last . }}, port: tlsync, scheme: {{ upper (first .).scheme }}}
{{- end }}
{{- end }}

{{/*
Takes a set's key, the set, and a name for its schema. Checks a set whose state is in PostgreSQL, and
returns its URL with a schema. No message quotes the URL, as it may hold a password.
*/}}
{{- define "tlsync.stateUrl" -}}
{{- $key := index . 0 }}
{{- $set := index . 1 }}
{{- $schema := index . 2 }}
{{- $url := toString $set.config.state }}
{{- if not (regexMatch "^postgres(ql)?://" $url) }}
  {{- fail (printf "sets.%s: config.state must begin with postgresql://, or be left out for a file on a volume" $key) }}
{{- end }}
{{- $withoutVariables := regexReplaceAll `\$\{\w+\}` $url "" }}
{{- if regexMatch `^\w+://[^:/@]*:[^@]+@|[?&]password=[^&]` $withoutVariables }}
  {{- fail (printf "sets.%s: config.state goes into a ConfigMap, so write its password as ${NAME}, and take NAME from a Secret under env" $key) }}
{{- end }}
{{- if $set.beside }}
  {{- fail (printf "sets.%s: a state in PostgreSQL is for the standalone form: two replicas would run the receiver beside them twice" $key) }}
{{- end }}
{{- if $set.vault.size }}
  {{- fail (printf "sets.%s: the vaults are in PostgreSQL with the state, so leave vault.size out" $key) }}
{{- end }}
{{- if regexMatch "[?&]schema=" $url }}
  {{- $url }}
{{- else if gt (len $schema) 63 }}
  {{- fail (printf "sets.%s: %s is too long for a schema's name, so add ?schema=NAME to config.state" $key $schema) }}
{{- else }}
  {{- printf "%s%sschema=%s" $url (contains "?" $url | ternary "&" "?") $schema }}
{{- end }}
{{- end }}

{{/*
The sets, as JSON, each merged with the defaults and checked. Each gains `name`, `selector`,
`replicated`, and `scales`: the workloads that its brakes scale.
*/}}
{{- define "tlsync.sets" -}}
{{- if not .Values.sets }}
  {{- fail "sets is empty: name at least one set of streams, as in examples/standalone.yaml" }}
{{- end }}
{{- $sets := dict }}
{{- $topics := dict }}
{{- $braked := dict }}
{{- $scaled := dict }}
{{- $states := dict }}
{{- $urls := dict }}
{{- range $key, $own := .Values.sets }}
  {{- $set := mergeOverwrite (deepCopy $.Values.defaults) (deepCopy $own) }}
  {{- $name := printf "%s-%s" (include "tlsync.name" $) $key }}
  {{- if gt (len $name) 52 }}
    {{- fail (printf "sets.%s: %s is longer than the 52 characters that a StatefulSet's name may have" $key $name) }}
  {{- end }}
  {{- if not $set.config.streams }}
    {{- fail (printf "sets.%s: config.streams is required" $key) }}
  {{- end }}
  {{- if $set.config.listen }}
    {{- fail (printf "sets.%s: the chart sets listen, so leave it out of config" $key) }}
  {{- end }}
  {{- /* Left to itself, the sidecar would name its pod, whose address does not last. */}}
  {{- $external := $set.config.external_url | default (printf "%s://%s.%s.svc:19638" $set.scheme $name $.Release.Namespace) | toString }}
  {{- with get $urls (trimSuffix "/" $external) }}
    {{- fail (printf "sets.%s: the set %s has the same external_url, so the links and commands in alerts would reach the wrong sidecar" $key .) }}
  {{- end }}
  {{- $_ := set $urls (trimSuffix "/" $external) $key }}
  {{- $_ := set $set.config "external_url" $external }}
  {{- $replicated := not (empty $set.config.state) }}
  {{- if $replicated }}
    {{- $url := include "tlsync.stateUrl" (list $key $set (printf "%s_%s" $.Release.Namespace $name)) }}
    {{- with get $states $url }}
      {{- fail (printf "sets.%s: the set %s has the same database and schema, so only one of them would lead" $key .) }}
    {{- end }}
    {{- $_ := set $states $url $key }}
    {{- $_ := set $set.config "state" $url }}
  {{- end }}
  {{- $keepsState := or $replicated $set.persistence.enabled }}
  {{- if or (hasKey $set.podSpec "containers") (hasKey $set.podSpec "volumes") }}
    {{- fail (printf "sets.%s: give containers under beside and volumes under volumes, not under podSpec" $key) }}
  {{- end }}
  {{- $scales := list }}
  {{- range $stream := $set.config.streams }}
    {{- $topic := $stream.topic | default "DATA_CHANGE" | toString }}
    {{- if ne $topic (get $topics (toString $stream.name) | default $topic) }}
      {{- fail (printf "sets.%s: the stream %v is another topic in another set, and alerts would mix them up: rename one" $key $stream.name) }}
    {{- end }}
    {{- $_ := set $topics (toString $stream.name) $topic }}
    {{- if and (or $stream.vault $set.vault.size) (not $keepsState) }}
      {{- fail (printf "sets.%s: a vault needs persistence to be enabled: a new pod would forget which records were lost" $key) }}
    {{- end }}
    {{- range $receiver := $stream.receivers }}
      {{- $who := printf "%v/%v" $stream.name $receiver.name }}
      {{- if and (or $receiver.brakes $receiver.stop_on_gap) (not $keepsState) }}
        {{- fail (printf "sets.%s: %s can be stopped, so persistence must be enabled: a new pod would forget the stop" $key $who) }}
      {{- end }}
      {{- if $receiver.brakes }}
        {{- with get $braked $who }}
          {{- fail (printf "sets.%s: %s has brakes in the set %s too: one set brakes a receiver, and others may only observe" $key $who .) }}
        {{- end }}
        {{- $_ := set $braked $who $key }}
      {{- end }}
      {{- range $brake := $receiver.brakes }}
        {{- with $brake.kubernetes }}
          {{- if $set.beside }}
            {{- fail (printf "sets.%s: the kubernetes brake is for the standalone form: a sidecar scaled to zero with its receiver could never resume it" $key) }}
          {{- end }}
          {{- if $set.podSpec.serviceAccountName }}
            {{- fail (printf "sets.%s: the kubernetes brake needs the chart's service account, so leave podSpec.serviceAccountName out" $key) }}
          {{- end }}
          {{- $workload := .workload | toString | trim | lower }}
          {{- if not (regexMatch "^(deployment|statefulset)/[a-z0-9][a-z0-9.-]*$" $workload) }}
            {{- fail (printf "sets.%s: the workload of %s must be deployment/NAME or statefulset/NAME" $key $who) }}
          {{- end }}
          {{- $namespace := .namespace | default $.Release.Namespace | toString | trim | lower }}
          {{- $target := printf "%s in %s" $workload $namespace }}
          {{- with get $scaled $target }}
            {{- fail (printf "sets.%s: %s is scaled for %s too, and resuming one receiver would start both" $key $target .) }}
          {{- end }}
          {{- $_ := set $scaled $target $who }}
          {{- $scales = append $scales (dict "namespace" $namespace "kind" (dir $workload) "name" (base $workload)) }}
        {{- end }}
      {{- end }}
    {{- end }}
  {{- end }}
  {{- $selector := set (include "tlsync.selector" $ | fromYaml) "app.kubernetes.io/component" $key }}
  {{- $_ := set $sets $key (merge (dict "name" $name "selector" $selector "replicated" $replicated "scales" $scales) $set) }}
{{- end }}
{{- toJson $sets }}
{{- end }}
