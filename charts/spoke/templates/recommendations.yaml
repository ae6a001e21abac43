{{- $label := dig "clusterLabel" dict (.Values.prometheus | default dict) }}
{{- if ne (empty $label.name) (empty $label.value) }}
{{- fail "set both prometheus.clusterLabel.name and prometheus.clusterLabel.value, or neither" }}
{{- end }}
{{- $granted := .Values.recommendations | default dict -}}
{{ include "hubward.ruleSelectorPolicy" (dict "root" . "group" "spoke.hubward.dev" "resource" "recommendationrules" "field" "spec") }}
---
# Whoever may view a namespace may read the advice on it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: hubward-view-recommendations
  labels:
    {{- include "hubward.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [spoke.hubward.dev]
    resources: [recommendations]
    verbs: [get, list, watch]
{{- if or $granted.allowAdoption $granted.customWorkloads }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: hubward-spoke-workloads
  labels:
    {{- include "hubward.labels" . | nindent 4 }}
rules:
  {{- if $granted.allowAdoption }}
  - apiGroups: [apps]
    resources: [deployments, statefulsets, daemonsets, replicasets]
    verbs: [get, patch]
  {{- end }}
  {{- range $granted.customWorkloads }}
  - apiGroups: [{{ .group | quote }}]
    resources: [{{ .resource | quote }}, "{{ .resource }}/scale"]
    verbs: [get, list{{ if $granted.allowAdoption }}, patch{{ end }}]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: hubward-spoke-workloads
  labels:
    {{- include "hubward.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: hubward-spoke-workloads
subjects:
  - kind: ServiceAccount
    name: hubward-spoke
    namespace: {{ .Release.Namespace | quote }}
{{- end }}
