{{- define "hubward.serverName" -}}
hubward-gateway.{{ .Release.Namespace }}.svc
{{- end }}

{{/* The host:port that spokes dial, or nothing where the values do not tell. */}}
{{- define "hubward.address" -}}
{{- $gateway := .Values.gateway }}
{{- $port := eq $gateway.service.type "NodePort" | ternary $gateway.service.nodePort $gateway.service.port | int }}
{{- if $gateway.address }}
{{- $gateway.address }}
{{- else if and $gateway.externalNames $port }}
{{- $host := first $gateway.externalNames }}
{{- printf (contains ":" $host | ternary "[%s]:%d" "%s:%d") $host $port }}
{{- end }}
{{- end }}

{{/* The issuer of the gateway's and the spokes' certificates. */}}
{{- define "hubward.issuerRef" -}}
{{- if .Values.issuerRef.name }}
{{- toYaml .Values.issuerRef }}
{{- else -}}
name: hubward-ca
kind: Issuer
group: cert-manager.io
{{- end }}
{{- end }}
