{{- if .Values.controller.enabled -}}
{{ include "hubward.test" (dict "root" . "service" "hubward-spoke-metrics" "port" 8080 "tolerations" (include "hubward.tolerations" . | fromJsonArray)) }}
{{- end }}
