{{- /* An upgrade with --reuse-values may have no monitoring. */}}
{{- $monitoring := .Values.monitoring | default dict }}
{{- $labels := merge (deepCopy ($monitoring.labels | default dict)) (include "hubward.labels" . | fromYaml) }}
{{- range $value, $kind := dict "serviceMonitor" "ServiceMonitor" "prometheusRule" "PrometheusRule" }}
{{- /* Only a real cluster lists kinds, so `helm template` and `helm lint` pass. */}}
{{- if and (get $monitoring $value) ($.Capabilities.APIVersions.Has "v1/Secret") (not ($.Capabilities.APIVersions.Has (print "monitoring.coreos.com/v1/" $kind))) }}
{{- fail (printf "monitoring.%s is true, and this cluster has no %s: install the Prometheus Operator's CRDs first" $value $kind) }}
{{- end }}
{{- end }}
{{- if and .Values.controller.enabled $monitoring.serviceMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: hubward-spoke
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- toYaml $labels | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "hubward.selector" . | nindent 6 }}
  endpoints:
    - port: metrics
{{- end }}
{{- if and .Values.controller.enabled $monitoring.prometheusRule }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: hubward-spoke
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- toYaml $labels | nindent 4 }}
spec:
  {{- .Files.Get "alerts.yaml" | nindent 2 }}
{{- end }}
