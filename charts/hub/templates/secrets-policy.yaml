{{- /* RBAC cannot limit a create to one name, and a Secret of another type could mint a token. */ -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: hubward-hub-secrets
  labels:
    {{- include "hubward.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    namespaceSelector:
      matchLabels:
        kubernetes.io/metadata.name: {{ .Release.Namespace | quote }}
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE, DELETE]
        resources: [secrets]
  matchConditions:
    - name: by-the-hub
      expression: request.userInfo.username == "system:serviceaccount:{{ .Release.Namespace }}:hubward-hub"
  validations:
    - expression: >-
        request.operation == "DELETE" ? oldObject.type == "hubward.dev/source" :
        object.type == "hubward.dev/source" || (object.metadata.name == "hubward-digest-key" && object.type == "Opaque")
      message: the hub may make no Secret but its digest key and the archives of bundles, and delete only those archives
      reason: Forbidden
---
{{ include "hubward.enforce" (list . "hubward-hub-secrets") }}
