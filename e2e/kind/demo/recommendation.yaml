apiVersion: hub.hubward.dev/v1alpha1
kind: RecommendationPolicy
metadata:
  name: demo-right-size
spec:
  placement:
    clusterSelector:
      matchLabels: {region: eu}
  template:
    runInterval: 30s
    resourceSelectors:
      - {apiVersion: apps/v1, kind: Deployment}
    namespaceSelector:
      matchNames: [demo-shop]
    recommenders:
      - name: Resource
        config: {min-history-length: 10m} # A day, by default.
