# containerd configures each node's own pods. This joins the nodes.
apiVersion: v1
kind: ServiceAccount
metadata: {name: pod-routes, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: pod-routes}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:node-proxier"}
subjects: [{kind: ServiceAccount, name: pod-routes, namespace: kube-system}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: pod-routes, namespace: kube-system}
spec:
  selector:
    matchLabels: {app: pod-routes}
  template:
    metadata:
      labels: {app: pod-routes}
    spec:
      serviceAccountName: pod-routes
      hostNetwork: true
      tolerations: [{operator: Exists}]
      containers:
        - name: routes
          image: offline/shell:v1
          command: [/usr/local/bin/pod-routes]
          securityContext:
            capabilities: {add: [NET_ADMIN]}
          volumeMounts: [{name: programs, mountPath: /usr/local/bin, readOnly: true}]
      volumes: [{name: programs, hostPath: {path: /usr/local/bin}}]
