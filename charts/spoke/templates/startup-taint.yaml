{{- if .Values.nodeAgent.startupTaint -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: hubward-spoke-startup-taint
  labels:
    {{- include "hubward.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [patch]
---
{{ include "hubward.binding" (list . "ClusterRole" "hubward-spoke-startup-taint") }}
{{- end }}
