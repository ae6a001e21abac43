{{ include "hubward.bundlePolicy" (dict
  "root" .
  "group" "spoke.hubward.dev"
  "resources" (list "bundles" "clusterbundles")
  "field" "spec"
  "specs" "[dyn(dyn(object).spec)]"
) }}
{{- with dig "clusterRole" "" (.Values.bundles | default dict) }}
---
# The spoke applies ClusterBundles by impersonating this ServiceAccount, which need not
# exist. A binding's role cannot change, so its name has the role's.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ print "hubward-bundles-" . | quote }}
  labels:
    {{- include "hubward.labels" $ | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ quote . }}
subjects:
  - kind: ServiceAccount
    name: cluster-bundles
    namespace: {{ $.Release.Namespace | quote }}
{{- end }}
---
# Each namespace's Bundles have an identity of their own, which the spoke binds there.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: hubward-spoke-bundle-bindings
  labels:
    {{- include "hubward.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [rbac.authorization.k8s.io]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [rolebindings]
  matchConditions:
    - name: from-the-spoke
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:hubward-spoke'
    - name: for-bundles
      expression: object.metadata.name == 'hubward-bundles' || object.roleRef.name == 'admin'
  validations:
    - expression: >-
        !(request.namespace in ['{{ .Release.Namespace }}', 'hubward-node']) && object.?subjects.orValue([]).all(s,
          s.kind == 'ServiceAccount' && s.namespace == '{{ .Release.Namespace }}' && s.name == 'bundles-' + request.namespace)
      reason: Forbidden
      message: the spoke may bind only the identity of a namespace's own Bundles, and none in Hubward's namespaces
---
{{ include "hubward.enforce" (list . "hubward-spoke-bundle-bindings") }}
