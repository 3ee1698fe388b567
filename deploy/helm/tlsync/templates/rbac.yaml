{{- range $set := include "tlsync.sets" . | fromJson }}
{{- if .scales }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "tlsync.metadata" (list $ .name .selector) | nindent 2 }}
{{- end }}
{{- range .scales }}
{{- $name := printf "%s.%s.%s.%s" $set.name $.Release.Namespace .kind .name }}
{{- $metadata := dict "name" $name "namespace" .namespace "labels" $set.selector }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- toYaml $metadata | nindent 2 }}
rules:
  - apiGroups: [apps]
    resources: [{{ .kind }}s/scale]
    resourceNames: [{{ quote .name }}]
    verbs: [get, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $set.name }}, namespace: {{ quote $.Release.Namespace }}}
{{- end }}
{{- end }}
