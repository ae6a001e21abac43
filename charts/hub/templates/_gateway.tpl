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

{{/* The issuer that is being replaced, or nothing. An upgrade with --reuse-values may lack the value. */}}
{{- define "hubward.previousIssuerRef" -}}
{{- with .Values.previousIssuerRef }}
{{- if .name }}
{{- dict "name" .name "kind" (.kind | default "Issuer") "group" (.group | default "cert-manager.io") | toYaml }}
{{- end }}
{{- end }}
{{- end }}

{{/* A Certificate for the gateway. Takes a list: the root, its name, and its issuer. */}}
{{- define "hubward.servingCertificate" -}}
{{- $root := index . 0 }}
{{- $name := index . 1 }}
{{- $dnsNames := list (include "hubward.serverName" $root) }}
{{- if ($root.Values.access).enabled }}
{{- $dnsNames = append $dnsNames (printf "hubward-access.%s.svc" $root.Release.Namespace) }}
{{- end }}
{{- $ipAddresses := list }}
{{- range $root.Values.gateway.externalNames }}
{{- if regexMatch "^[0-9]+([.][0-9]+){3}$|:" . }}
{{- $ipAddresses = append $ipAddresses . }}
{{- else }}
{{- $dnsNames = append $dnsNames . }}
{{- end }}
{{- end -}}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: {{ $name }}
  {{- include "hubward.metadata" $root | nindent 2 }}
spec:
  secretName: {{ $name }}-tls
  dnsNames: {{ uniq $dnsNames | toJson }}
  {{- with $ipAddresses }}
  ipAddresses: {{ toJson . }}
  {{- end }}
  usages: [digital signature, server auth]
  privateKey:
    algorithm: ECDSA
    size: 256
    rotationPolicy: Always
  issuerRef:
    {{- index . 2 | toYaml | nindent 4 }}
{{- end }}
