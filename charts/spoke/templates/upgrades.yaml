{{- if (.Values.upgrades | default dict).enabled }}
{{- if not .Values.controller.enabled }}
{{- fail "upgrades.enabled needs controller.enabled: upgrade a hosted cluster's chart with Helm, and its spoke on the cluster that serves it" }}
{{- end }}
{{- $name := "hubward-spoke-upgrade" -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  {{- include "hubward.metadata" . | nindent 2 }}
---
# The chart has CRDs, roles and admission policies, so no smaller role could install its next version.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels:
    {{- include "hubward.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: cluster-admin
subjects:
  - kind: ServiceAccount
    name: {{ $name }}
    namespace: {{ .Release.Namespace | quote }}
---
{{- $pod := include "hubward.taskPod" (dict "root" . "hook" "" "task" "upgrade" "serviceAccount" $name "tolerations" (include "hubward.tolerations" . | fromJsonArray)) | fromYaml }}
{{- $_ := set (unset $pod.spec "activeDeadlineSeconds") "restartPolicy" "OnFailure" }}
{{- /* Otherwise the new spoke's pod could preempt the one that must roll it back. */}}
{{- with .Values.priorityClassName }}
{{- $_ = set $pod.spec "priorityClassName" . }}
{{- end }}
{{- $_ = set (first $pod.spec.containers) "command" (list "/hubward-engine") }}
# The pods of an upgrade's Jobs. This owns the Jobs, so they go when upgrades.enabled does.
apiVersion: v1
kind: PodTemplate
metadata:
  name: {{ $name }}
  {{- include "hubward.metadata" . | nindent 2 }}
  annotations:
    # An upgrade that was refused is tried again when this changes.
    hubward.dev/release-revision: {{ .Release.Revision | quote }}
template:
  metadata:
    labels: {{ toJson $pod.metadata.labels }}
    {{- with .Values.podAnnotations }}
    annotations: {{ toJson . }}
    {{- end }}
  spec:
    {{- toYaml $pod.spec | nindent 4 }}
{{- end }}
