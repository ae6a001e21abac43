{{- /* An upgrade with --reuse-values may lack the value. */}}
{{- if (.Values.access).enabled }}
# RBAC cannot limit this to names that begin with hubward:, so the spoke does.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: hubward-spoke-access
  labels:
    {{- include "hubward.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [users, groups]
    verbs: [impersonate]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
---
{{ include "hubward.binding" (list . "ClusterRole" "hubward-spoke-access") }}
{{- range $index, $binding := .Values.access.bindings | default list | uniq }}
{{- if eq (empty .group) (empty .user) }}
{{- fail (printf "access.bindings[%d] needs a group or a user, and not both" $index) }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ empty .namespace | ternary "ClusterRoleBinding" "RoleBinding" }}
metadata:
  {{- /* A binding's role cannot change, so another role needs another name. */}}
  name: hubward-access-{{ toJson $binding | sha256sum | trunc 10 }}
  {{- with .namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    {{- include "hubward.labels" $ | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ toJson .clusterRole }}
subjects:
  - apiGroup: rbac.authorization.k8s.io
    kind: {{ empty .group | ternary "User" "Group" }}
    name: {{ print "hubward:" (.group | default .user) | toJson }}
{{- end }}
{{- end }}
