{{- /* An upgrade with --reuse-values may lack the value. */}}
{{- if (.Values.access).enabled }}
apiVersion: v1
kind: Service
metadata:
  name: hubward-access
  {{- include "hubward.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "hubward.selector" . | nindent 4 }}
  ports:
    - name: access
      port: 443
      targetPort: access
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  name: v1alpha1.access.hubward.dev
  labels:
    {{- include "hubward.labels" . | nindent 4 }}
  annotations:
    cert-manager.io/inject-ca-from: {{ print .Release.Namespace "/hubward-gateway" | quote }}
spec:
  group: access.hubward.dev
  version: v1alpha1
  groupPriorityMinimum: 100
  versionPriority: 10
  service:
    name: hubward-access
    namespace: {{ .Release.Namespace | quote }}
    port: 443
---
# The hub learns here how to know its own API server.
{{- $reader := include "hubward.binding" (list . "Role" "hubward-hub-authentication") | fromYaml }}
{{- $_ := set $reader.metadata "namespace" "kube-system" }}
{{- $_ := set $reader.roleRef "name" "extension-apiserver-authentication-reader" }}
{{ toYaml $reader }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: hubward-hub-access
  labels:
    {{- include "hubward.labels" . | nindent 4 }}
rules:
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
---
{{ include "hubward.binding" (list . "ClusterRole" "hubward-hub-access") }}
---
# For people, and bound to nobody. Each cluster's own RBAC still decides what they may do there.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: hubward-access
  labels:
    {{- include "hubward.labels" . | nindent 4 }}
rules:
  - apiGroups: [access.hubward.dev]
    resources: [clusters/proxy]
    verbs: [get, create, update, patch, delete]
{{- end }}
