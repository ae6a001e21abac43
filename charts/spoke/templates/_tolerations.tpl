{{/* As JSON. The spoke lifts the start-up taint, so its pods cannot wait for that. */}}
{{- define "hubward.tolerations" -}}
{{- $tolerations := .Values.tolerations | default list }}
{{- with .Values.nodeAgent.startupTaint }}
{{- range list . "startup-taint.cluster-autoscaler.kubernetes.io/hubward" | uniq }}
{{- $tolerations = append $tolerations (dict "key" . "operator" "Exists") }}
{{- end }}
{{- end }}
{{- toJson $tolerations }}
{{- end }}
