{{- if .Values.prometheusRule.enabled }}
{{- /* The files are read as data, so Helm leaves Prometheus's own templates alone. */}}
{{- $groups := list }}
{{- range $path, $_ := .Files.Glob "rules/*.yml" }}
  {{- range ($.Files.Get $path | fromYaml).groups | required (printf "%s has no groups, or is not YAML" $path) }}
    {{- $groups = append $groups (merge . (dict "interval" $.Values.prometheusRule.interval)) }}
  {{- end }}
{{- end }}
{{- with $objective := .Values.prometheusRule.freshnessObjective }}
  {{- range $groups }}
    {{- range .rules }}
      {{- if eq (get . "record") "tlsync:freshness_objective:ratio" }}
        {{- $_ := set . "expr" (printf "vector(%v)" $objective) }}
      {{- end }}
    {{- end }}
  {{- end }}
{{- end }}
{{- if not $groups }}
  {{- fail "the chart's rules are missing: rules is a link to alerts/rules, so use the chart in the checkout or `helm package` it there" }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "tlsync.metadata" (list . (include "tlsync.name" .) .Values.prometheusRule.labels) | nindent 2 }}
spec:
  groups:
    {{- toYaml $groups | nindent 4 }}
{{- end }}
