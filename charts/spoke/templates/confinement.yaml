# Every node's agent has the same ServiceAccount, so RBAC cannot tell them apart.
# A pod's token names its node, and this holds the agent to that.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: hubward-node-own-state
  labels:
    {{- include "hubward.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [spoke.hubward.dev]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE, DELETE]
        resources: [nodestates, nodestates/status]
  matchConditions:
    - name: from-an-agent
      expression: request.userInfo.username == 'system:serviceaccount:hubward-node:hubward-node'
  variables:
    - name: nodes
      expression: dyn(request.userInfo).?extra[?'authentication.kubernetes.io/node-name'].orValue([])
  validations:
    - expression: size(variables.nodes) == 1
      reason: Forbidden
      message: this token is not bound to a node, so it may write no NodeState
    - expression: variables.nodes.all(node, has(request.name) && node == request.name)
      reason: Forbidden
      messageExpression: "'the agent of node ' + string(variables.nodes[0]) + ' may write only its own NodeState'"
---
{{ include "hubward.enforce" (list . "hubward-node-own-state") }}
---
# The agent's namespace comes and goes, so the spoke's rights in it are in a
# ClusterRole, limited by name. This keeps them out of every other namespace.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: hubward-spoke-agent-namespace
  labels:
    {{- include "hubward.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: ["", apps, rbac.authorization.k8s.io]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE, DELETE]
        resources: ["*"]
        resourceNames: [hubward-node]
        scope: Namespaced
  matchConditions:
    - name: from-the-spoke
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:hubward-spoke'
  validations:
    - expression: request.namespace == 'hubward-node'
      reason: Forbidden
      message: the spoke may write objects named hubward-node only in the namespace hubward-node
---
{{ include "hubward.enforce" (list . "hubward-spoke-agent-namespace") }}
