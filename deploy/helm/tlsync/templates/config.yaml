{{- range include "tlsync.sets" . | fromJson }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "tlsync.metadata" (list $ .name .selector) | nindent 2 }}
data:
  tlsync.yml: |
    {{- toYaml .config | nindent 4 }}
{{- end }}
