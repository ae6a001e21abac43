{{- $service := .Values.gateway.service }}
{{- if and $service.nodePort (eq $service.type "ClusterIP") }}
{{- fail "gateway.service.nodePort needs gateway.service.type NodePort or LoadBalancer" }}
{{- end -}}
apiVersion: v1
kind: Service
metadata:
  name: hubward-gateway
  {{- include "hubward.metadata" . | nindent 2 }}
  {{- with $service.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ $service.type }}
  selector:
    {{- include "hubward.selector" . | nindent 4 }}
  ports:
    - name: gateway
      port: {{ $service.port }}
      targetPort: gateway
      {{- with $service.nodePort }}
      nodePort: {{ . }}
      {{- end }}
---
# `hubward token create` reads this, to tell a spoke where to dial, and
# `hubward diff`, to tell whether the brake will hold. The hub adds its CA.
apiVersion: v1
kind: ConfigMap
metadata:
  name: hubward-hub
  {{- include "hubward.metadata" . | nindent 2 }}
data:
  address: {{ include "hubward.address" . | quote }}
  serverName: {{ include "hubward.serverName" . }}
  {{- range $name, $value := .Values.brake }}
  brake.{{ $name }}: {{ int $value | quote }}
  {{- end }}
