{{- if .Values.controller.enabled }}
{{- $tolerations := .Values.tolerations | default list }}
{{- /* The spoke lifts the start-up taint, so it cannot wait for that. */}}
{{- with .Values.nodeAgent.startupTaint }}
{{- $tolerations = append $tolerations (dict "key" . "operator" "Exists") }}
{{- end -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: hubward-spoke
  {{- include "hubward.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      {{- include "hubward.selector" . | nindent 6 }}
  template:
    metadata:
      {{- include "hubward.podMetadata" . | nindent 6 }}
    spec:
      {{- include "hubward.podSpec" . | nindent 6 }}
      {{- with $tolerations }}
      tolerations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      containers:
        - name: spoke
          {{- include "hubward.container" . | nindent 10 }}
          args:
            {{- include "hubward.args" . | nindent 12 }}
          ports:
            {{- include "hubward.ports" . | nindent 12 }}
{{- end }}
