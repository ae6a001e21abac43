apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: operators
  labels: {kustomize.toolkit.fluxcd.io/name: access}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: Group, name: operators}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: motd, namespace: tools}
data: {text: "${cluster.name} is only text here"}
---
apiVersion: v1
kind: Secret
metadata: {name: pager, namespace: tools}
stringData: {token: hush-pager}
---
apiVersion: spoke.hubward.dev/v1alpha1
kind: Tuning
metadata: {name: swap}
spec:
  sysctls: {vm.swappiness: "1"}
