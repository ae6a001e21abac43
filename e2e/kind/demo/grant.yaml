apiVersion: hub.hubward.dev/v1alpha1
kind: ClusterGrant
metadata:
  name: demo-team
spec:
  namespaces: [demo-team]
  clusterSelector:
    matchLabels: {region: eu}
---
apiVersion: v1
kind: Namespace
metadata:
  name: demo-team
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: developers, namespace: demo-team}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: hubward-tenant}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: User, name: developer}
