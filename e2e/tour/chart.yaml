apiVersion: hub.hubward.dev/v1alpha1
kind: ClusterBundlePolicy
metadata: {name: demo-store}
spec:
  placement:
    clusterSelector: {}
  rollout:
    stages:
      - name: canary
        clusterSelector: {matchLabels: {tier: canary}}
  template:
    targetNamespace: demo-platform
    chart:
      repository: REPOSITORY
      name: shop
      version: 1.0.0
      values: {port: "8080"}
    dependsOn:
      - {kind: ClusterBundle, name: demo-baseline}
