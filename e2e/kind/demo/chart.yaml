apiVersion: hub.hubward.dev/v1alpha1
kind: ClusterBundlePolicy
metadata:
  name: demo-store
spec:
  placement:
    clusterSelector: {}
  rollout:
    stages:
      - name: canary
        clusterSelector:
          matchLabels: {region: us}
  template:
    targetNamespace: demo-store
    chart:
      repository: http://demo-charts.default.svc.cluster.local
      name: shop
      version: 1.0.0
      values: {port: "8080", greeting: "Hello from ${cluster.name}"}
