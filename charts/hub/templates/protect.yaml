apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: hubward-hub-protect
  labels:
    {{- include "hubward.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [hub.hubward.dev]
        apiVersions: ["*"]
        operations: [DELETE]
        resources: {{ include "hubward.policies" . }}
  validations:
    - expression: "!oldObject.spec.?protect.orValue(false)"
      message: spec.protect is true; set it to false before you delete the policy
      reason: Forbidden
---
{{ include "hubward.enforce" (list . "hubward-hub-protect") }}
