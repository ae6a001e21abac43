apiVersion: hub.hubward.dev/v1alpha1
kind: RecommendationPolicy
metadata: {name: demo-right-size}
spec:
  placement:
    clusterSelector: {}
  template:
    runInterval: 24h
    resourceSelectors:
      - {apiVersion: apps/v1, kind: Deployment}
    namespaceSelector:
      matchNames: [demo-shop]
    recommenders:
      - name: Resource
