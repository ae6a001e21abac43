{{- if .Values.controller.enabled -}}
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
      {{- with include "hubward.tolerations" . | fromJsonArray }}
      tolerations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      containers:
        - name: spoke
          {{- include "hubward.container" . | nindent 10 }}
          args:
            {{- include "hubward.args" . | nindent 12 }}
            - --relay-bind-address=:8082
            - {{ include "hubward.image" (list . .Values.nodeAgent.image) | printf "--agent-image=%s" | quote }}
          ports:
            {{- include "hubward.ports" . | nindent 12 }}
            - name: relay
              containerPort: 8082
{{- end }}
