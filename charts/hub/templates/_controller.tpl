{{/*
What the hub's and the spoke's controllers have in common. Object names come
from the chart's name, not the release's: a cluster has one release of each.
*/}}

{{- define "hubward.selector" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
{{- end }}

{{- define "hubward.labels" -}}
{{ include "hubward.selector" . }}
app.kubernetes.io/part-of: hubward
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}

{{/* The namespace and labels of a namespaced object. */}}
{{- define "hubward.metadata" -}}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "hubward.labels" . | nindent 2 }}
{{- end }}

{{/*
An image's reference. Takes a list: the root, and the image's values. In a clone,
`make images` writes the tag that it has built to the file image-tag.
*/}}
{{- define "hubward.image" -}}
{{- $root := index . 0 }}
{{- $image := index . 1 -}}
{{ $image.repository }}:{{ coalesce $image.tag ($root.Files.Get "image-tag" | trim) $root.Chart.AppVersion }}
{{- end }}

{{- define "hubward.podMetadata" -}}
labels:
  {{- merge (include "hubward.labels" . | fromYaml) (.Values.podLabels | default dict) | toYaml | nindent 2 }}
{{- with .Values.podAnnotations }}
annotations:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{/* A pod's spec, less its containers, volumes and tolerations. */}}
{{- define "hubward.podSpec" -}}
serviceAccountName: {{ .Chart.Name }}
securityContext:
  # The image names its user by number, so that OpenShift may choose another.
  runAsNonRoot: true
  seccompProfile:
    type: RuntimeDefault
{{- range $field := list "imagePullSecrets" "priorityClassName" "nodeSelector" "affinity" }}
{{- with get $.Values $field }}
{{ dict $field . | toYaml }}
{{- end }}
{{- end }}
topologySpreadConstraints:
{{- with .Values.topologySpreadConstraints }}
  {{- toYaml . | nindent 2 }}
{{- else }}
  - maxSkew: 1
    topologyKey: kubernetes.io/hostname
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels:
        {{- include "hubward.selector" . | nindent 8 }}
{{- end }}
{{- end }}

{{/* A container, less its arguments, ports and mounts. */}}
{{- define "hubward.container" -}}
image: {{ include "hubward.image" (list . .Values.image) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
command: [/{{ .Chart.Name }}]
env:
  - name: POD_NAME
    valueFrom:
      fieldRef:
        fieldPath: metadata.name
  - name: POD_NAMESPACE
    valueFrom:
      fieldRef:
        fieldPath: metadata.namespace
  - name: POD_IP
    valueFrom:
      fieldRef:
        fieldPath: status.podIP
  {{- with .Values.env }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
livenessProbe:
  httpGet:
    path: /healthz
    port: health
  periodSeconds: 20
  timeoutSeconds: 5
readinessProbe:
  httpGet:
    path: /readyz
    port: health
  periodSeconds: 5
  timeoutSeconds: 5
{{- with .Values.resources }}
resources:
  {{- toYaml . | nindent 2 }}
{{- end }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
terminationMessagePolicy: FallbackToLogsOnError
{{- end }}

{{- define "hubward.args" -}}
- --namespace=$(POD_NAMESPACE)
- --pod-name=$(POD_NAME)
- --metrics-bind-address=:8080
- --health-probe-bind-address=:8081
- --resync={{ .Values.resync }}
- --log-level={{ .Values.logLevel }}
{{- end }}

{{- define "hubward.ports" -}}
- name: metrics
  containerPort: 8080
- name: health
  containerPort: 8081
{{- end }}

{{/* The ServiceAccount, bound to the roles in roles.yaml. */}}
{{- define "hubward.serviceAccount" -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ .Chart.Name }}
  {{- include "hubward.metadata" . | nindent 2 }}
---
{{ include "hubward.binding" (list . "ClusterRole" .Chart.Name) }}
---
{{ include "hubward.binding" (list . "Role" .Chart.Name) }}
{{- end }}

{{/* Gives the ServiceAccount a role. Takes a list: the root, the role's kind, and its name. */}}
{{- define "hubward.binding" -}}
{{- $root := index . 0 }}
{{- $kind := index . 1 }}
{{- $name := index . 2 -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ $name }}
  {{- if eq $kind "Role" }}
  namespace: {{ $root.Release.Namespace | quote }}
  {{- end }}
  labels:
    {{- include "hubward.labels" $root | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ $name }}
subjects:
  - kind: ServiceAccount
    name: {{ $root.Chart.Name }}
    namespace: {{ $root.Release.Namespace | quote }}
{{- end }}
