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
        request.operation == "DELETE" ? oldObject.type in ["hubward.dev/source", "hubward.dev/snapshot"] :
        object.type in ["hubward.dev/source", "hubward.dev/snapshot"] || (object.metadata.name == "hubward-digest-key" && object.type == "Opaque") ||
        (object.metadata.name == "hubward-gateway-retained" && object.type == "hubward.dev/gateway-certificates")
      message: the hub may make no Secret but its digest key, its retained certificates, the archives of bundles and its snapshots, and delete only the last two
      reason: Forbidden
---
{{ include "hubward.enforce" (list . "hubward-hub-secrets") }}
