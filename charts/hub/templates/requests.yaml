{{- /* A restore creates a policy with the annotations that it had, so only updates are checked. */ -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: hubward-hub-requests
  labels:
    {{- include "hubward.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [hub.hubward.dev]
        apiVersions: ["*"]
        operations: [UPDATE]
        resources: {{ include "hubward.policies" . }}
  variables:
    {{- range $name, $key := dict "approval" "hubward.dev/approve" "requester" "hubward.dev/requested-by" }}
    # The annotation's value if this request changes it, and otherwise empty.
    - name: {{ $name }}
      expression: >-
        object.metadata.?annotations[?{{ $key | squote }}] == oldObject.metadata.?annotations[?{{ $key | squote }}] ? '' :
        object.metadata.?annotations[?{{ $key | squote }}].orValue('')
    {{- end }}
  validations:
    - expression: variables.approval == '' || !object.spec.?rollout.?approvers.hasValue()
      message: the policy has spec.rollout.approvers, so no annotation approves it; one of them must run hubward rollout approve
      reason: Forbidden
    - expression: variables.requester == '' || variables.requester.substring(variables.requester.indexOf(' ') + 1) == 'by ' + request.userInfo.username
      messageExpression: "'the annotation hubward.dev/requested-by must be ANNOTATION=VALUE by ' + request.userInfo.username"
      reason: Forbidden
---
{{ include "hubward.enforce" (list . "hubward-hub-requests") }}
