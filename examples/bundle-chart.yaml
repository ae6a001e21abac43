# A Helm release on every cluster, canaries first. Each cluster's spoke chart must set bundles.clusterRole.
apiVersion: hub.hubward.dev/v1alpha1
kind: ClusterBundlePolicy
metadata:
  name: ingress
spec:
  placement:
    clusterSelector: {}
  rollout:
    stages:
      - name: canary
        clusterSelector:
          matchLabels: {tier: canary}
  template:
    targetNamespace: ingress
    chart:
      repository: https://charts.example.com
      name: ingress
      version: 4.12.1
      values: {replicaCount: 2}
