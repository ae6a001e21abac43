{{/*
Pods that run one task of the controller's program, for `helm test` and after
`helm uninstall`. None runs on an install or an upgrade. Only a real cluster lists
kinds, so the output of `helm template`, which kubectl would apply at once, has none.
*/}}

{{/*
Takes a dict: root, hook, task, serviceAccount, args and tolerations. The pod has
a name label of its own, or the controller's Services would select it.
*/}}
{{- define "hubward.taskPod" -}}
{{- $values := .root.Values }}
{{- $name := printf "%s-%s" .root.Chart.Name .task }}
{{- $labels := merge (dict "app.kubernetes.io/name" $name) (include "hubward.labels" .root | fromYaml) ($values.podLabels | default dict) }}
{{- /* `helm test --logs` needs its pod afterwards. */}}
{{- $deletePolicy := eq .hook "test" | ternary "before-hook-creation" "before-hook-creation,hook-succeeded" }}
{{- $annotations := dict "helm.sh/hook" .hook "helm.sh/hook-weight" "1" "helm.sh/hook-delete-policy" $deletePolicy -}}
apiVersion: v1
kind: Pod
metadata:
  name: {{ $name }}
  namespace: {{ .root.Release.Namespace | quote }}
  labels:
    {{- toYaml $labels | nindent 4 }}
  annotations:
    {{- merge $annotations ($values.podAnnotations | default dict) | toYaml | nindent 4 }}
spec:
  restartPolicy: Never
  # This also ends the wait for an image that cannot be pulled.
  activeDeadlineSeconds: 120
  serviceAccountName: {{ .serviceAccount }}
  securityContext:
    runAsNonRoot: true
    seccompProfile:
      type: RuntimeDefault
  {{- range $field := list "imagePullSecrets" "nodeSelector" }}
  {{- with get $values $field }}
  {{ $field }}: {{ toJson . }}
  {{- end }}
  {{- end }}
  {{- with ($values.affinity | default dict).nodeAffinity }}
  affinity:
    nodeAffinity: {{ toJson . }}
  {{- end }}
  {{- with .tolerations }}
  tolerations: {{ toJson . }}
  {{- end }}
  containers:
    - name: {{ .task }}
      image: {{ include "hubward.image" (list .root $values.image) | quote }}
      imagePullPolicy: {{ $values.image.pullPolicy }}
      command: [/{{ .root.Chart.Name }}]
      args: {{ concat (list .task) (.args | default list) | toJson }}
      {{- with $values.env }}
      env: {{ toJson . }}
      {{- end }}
      {{- with $values.resources }}
      resources: {{ toJson . }}
      {{- end }}
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities:
          drop: [ALL]
      terminationMessagePolicy: FallbackToLogsOnError
{{- end }}

{{/* The pod of `helm test`. Takes a dict: root, service, port and tolerations. */}}
{{- define "hubward.test" -}}
{{- if .root.Capabilities.APIVersions.Has "v1/Secret" -}}
{{- $namespace := .root.Release.Namespace }}
{{- $args := list (print "--namespace=" $namespace) (printf "--service=%s.%s.svc:%d" .service $namespace (int .port)) }}
{{- include "hubward.taskPod" (dict "root" .root "hook" "test" "task" "test" "serviceAccount" .root.Chart.Name "args" $args "tolerations" .tolerations) }}
{{- end }}
{{- end }}

{{/*
Lifts the controller's finalizers once it is gone. Takes a dict: root, tolerations,
and the rules that this needs.

Only the pod is a hook. Before 3.4, Argo CD never finishes a deletion that has a
cluster-scoped hook, and its first releases with such hooks fail on any kind that has
no health. So the pod's rights come with the chart and outlast it, and the pod removes them.
*/}}
{{- define "hubward.cleanup" -}}
{{- if .root.Capabilities.APIVersions.Has "v1/Secret" -}}
{{- $name := print .root.Chart.Name "-cleanup" }}
{{- $kept := dict "helm.sh/resource-policy" "keep" -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  {{- include "hubward.metadata" .root | nindent 2 }}
  annotations: {{ toJson $kept }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels:
    {{- include "hubward.labels" .root | nindent 4 }}
  annotations: {{ toJson $kept }}
rules:
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterrolebindings]
    resourceNames: [{{ .root.Chart.Name }}]
    verbs: [get]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterrolebindings]
    resourceNames: [{{ $name }}]
    verbs: [get, delete]
  # Where the API server enforces that, only who may delete an object may give it an owner.
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles]
    resourceNames: [{{ $name }}]
    verbs: [patch, delete]
  - apiGroups: [""]
    resources: [serviceaccounts]
    resourceNames: [{{ $name }}]
    verbs: [patch, delete]
  {{- toYaml .rules | nindent 2 }}
---
{{- $binding := include "hubward.binding" (list .root "ClusterRole" $name) | fromYaml }}
{{- $_ := set $binding.metadata "annotations" $kept }}
{{- $_ = set (first $binding.subjects) "name" $name }}
{{ toYaml $binding }}
---
{{ include "hubward.taskPod" (dict "root" .root "hook" "post-delete" "task" "cleanup" "serviceAccount" $name "tolerations" .tolerations) }}
{{- end }}
{{- end }}
