apiVersion: hub.hubward.dev/v1alpha1
kind: BundlePolicy
metadata: {name: demo-search, namespace: default}
spec:
  placement:
    clusterSelector: {}
    pick:
      count: 2
      spreadBy: region
      requires: {cpu: "2", memory: 4Gi}
      prefer:
        - weight: 10
          clusterSelector: {matchLabels: {tier: canary}}
      failoverAfter: 5m
  template:
    manifests:
      - apiVersion: v1
        kind: ConfigMap
        metadata: {name: demo-search}
        data: {cluster: "${cluster.name}"}
