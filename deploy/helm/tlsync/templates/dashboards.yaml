{{- if .Values.dashboards.enabled }}
{{- range $path, $_ := .Files.Glob "dashboards/*.json" }}
{{- $name := printf "%s-dashboard-%s" (include "tlsync.name" $) (base $path | trimSuffix ".json" | replace "_" "-") }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "tlsync.metadata" (list $ $name $.Values.dashboards.labels) | nindent 2 }}
data:
  tlsync-{{ base $path }}: {{ $.Files.Get $path | toJson }}
{{- else }}
  {{- fail "the chart's dashboards are missing: dashboards is a link, so use the chart in the checkout or `helm package` it there" }}
{{- end }}
{{- end }}
