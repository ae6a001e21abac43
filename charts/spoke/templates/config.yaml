{{- if eq .Release.Namespace "hubward-node" }}
{{- fail "the spoke makes and removes the namespace hubward-node itself: install the chart in another, such as hubward-spoke" }}
{{- end }}
{{- if and .Values.token .Values.tokenSecretRef.name }}
{{- fail "set token or tokenSecretRef.name, not both" }}
{{- end }}
{{- if and .Values.hub.address (not .Values.hub.caPin) }}
{{- fail "hub.caPin is required with hub.address: `hubward token create` prints it" }}
{{- end }}
{{- if and .Values.hub.address .Values.controller.enabled (not .Values.clusterName) }}
{{- fail "clusterName is required with hub.address: it is the name that the token was made for" }}
{{- end }}
{{- $discovery := omit (.Values.discovery | default dict) "priorityClassNames" "runtimeClassNames" "schedulerNames" }}
{{- if and $discovery.relay $discovery.apiAddress }}
{{- fail "set discovery.apiAddress or discovery.relay, not both" }}
{{- end }}
{{- $agent := .Values.nodeAgent -}}
# The spoke watches this, so a change needs no restart.
apiVersion: v1
kind: ConfigMap
metadata:
  name: hubward-spoke
  {{- include "hubward.metadata" . | nindent 2 }}
data:
  config.yaml: |
    clusterName: {{ .Values.clusterName | quote }}
    tokenSecret: {{ .Values.tokenSecretRef.name | default "hubward-join" | quote }}
    hub:
      {{- toYaml .Values.hub | nindent 6 }}
    accept:
      {{- toYaml .Values.accept | nindent 6 }}
    {{- /* An older spoke, which may still serve this cluster, refuses a key that it does not know. */}}
    {{- if .Values.bundles | default dict | values | compact }}
    bundles: {{ toJson .Values.bundles }}
    {{- end }}
    {{- if (.Values.access).enabled }}
    access: {enabled: true}
    {{- end }}
    discovery: {{ omit $discovery (empty $discovery.relay | ternary "relay" "") | toJson }}
    {{- range $section := list "functions" "prometheus" "recommendations" }}
    {{ $section }}: {{ get $.Values $section | default dict | toJson }}
    {{- end }}
    {{- if (.Values.upgrades | default dict).enabled }}
    upgrades: {enabled: true}
    {{- end }}
    nodeAgent:
      image: {{ include "hubward.image" (list . $agent.image) | quote }}
      imagePullPolicy: {{ $agent.image.pullPolicy }}
      imagePullSecrets: {{ .Values.imagePullSecrets | default list | toJson }}
      env: {{ $agent.env | default list | toJson }}
      resources: {{ $agent.resources | default dict | toJson }}
      startupTaint: {{ $agent.startupTaint | quote }}
      manageContainerdConfig: {{ $agent.manageContainerdConfig }}
      allowProfileCommands: {{ $agent.allowProfileCommands }}
      {{- if eq ($agent.logLevel | default "info") "debug" }}
      debug: true
      {{- end }}
{{- with .Values.token }}
---
apiVersion: v1
kind: Secret
metadata:
  name: hubward-join
  {{- include "hubward.metadata" $ | nindent 2 }}
data:
  token: {{ b64enc . | quote }}
{{- end }}
