# The spoke deletes a Function's outdated pods, in any namespace. RBAC cannot select by
# label, so this keeps it from all other pods outside its own namespace.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: hubward-spoke-function-pods
  labels:
    {{- include "hubward.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [DELETE]
        resources: [pods]
  matchConditions:
    - name: from-the-spoke
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:hubward-spoke'
    - name: not-its-own-namespace
      expression: request.namespace != '{{ .Release.Namespace }}'
  validations:
    - expression: "'hubward.dev/function' in oldObject.metadata.?labels.orValue({})"
      reason: Forbidden
      message: the spoke may delete only the pods of Functions
---
{{ include "hubward.enforce" (list . "hubward-spoke-function-pods") }}
