{{- $namespaced := include "hubward.namespacedPolicyKinds" . }}
{{- $kinds := include "hubward.policyKinds" . }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: hubward-hub-approvals
  labels:
    {{- include "hubward.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [hub.hubward.dev]
        apiVersions: ["*"]
        operations: [CREATE]
        resources: [approvals]
  validations:
    - expression: object.spec.user == request.userInfo.username
      messageExpression: "'spec.user must be your own name, which is ' + request.userInfo.username"
      reason: Forbidden
    - expression: object.spec.policy.kind in {{ $kinds }}
      message: spec.policy.kind must be one of {{ fromJsonArray $kinds | join ", " }}
    - expression: object.spec.policy.kind in {{ $namespaced }} || request.namespace == {{ .Release.Namespace | quote }}
      message: the Approval of a cluster-scoped policy belongs in the namespace {{ .Release.Namespace }}
---
{{ include "hubward.enforce" (list . "hubward-hub-approvals") }}
{{- /* Only admission knows the caller's groups. Each policy of the kind is a parameter in turn. */}}
{{- range $kind := fromJsonArray $kinds }}
{{- $name := printf "hubward-hub-approvers-%s" (lower $kind) }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels:
    {{- include "hubward.labels" $ | nindent 4 }}
spec:
  failurePolicy: Fail
  paramKind:
    apiVersion: hub.hubward.dev/v1alpha1
    kind: {{ $kind }}
  matchConstraints:
    resourceRules:
      - apiGroups: [hub.hubward.dev]
        apiVersions: ["*"]
        operations: [CREATE]
        resources: [approvals]
  matchConditions:
    - name: names-this-policy
      expression: object.spec.policy.kind == {{ $kind | quote }} && object.spec.policy.name == params.metadata.name
  validations:
    - expression: >-
        !params.spec.?rollout.?approvers.hasValue() ||
        request.userInfo.username in params.spec.rollout.approvers.?users.orValue([]) ||
        params.spec.rollout.approvers.?groups.orValue([]).exists(group, group in request.userInfo.groups)
      messageExpression: "request.userInfo.username + ' is not among the spec.rollout.approvers of ' + params.metadata.name + '; ask one of them'"
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels:
    {{- include "hubward.labels" $ | nindent 4 }}
spec:
  policyName: {{ $name }}
  paramRef:
    selector: {}
    parameterNotFoundAction: Allow
  validationActions: [Deny]
{{- end }}
