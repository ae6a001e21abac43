# Advises on every cluster's workloads once a day, and changes nothing.
apiVersion: hub.hubward.dev/v1alpha1
kind: RecommendationPolicy
metadata:
  name: right-size
spec:
  placement:
    clusterSelector: {}
  template:
    runInterval: 24h
    resourceSelectors:
      - {apiVersion: apps/v1, kind: Deployment}
      - {apiVersion: apps/v1, kind: StatefulSet}
    namespaceSelector: {any: true}
    recommenders:
      - name: Resource
      - name: Replicas
      - name: HPA
