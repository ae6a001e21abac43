# Finds the nodes, volumes and Services that have been unused for a week. It needs no Prometheus.
apiVersion: hub.hubward.dev/v1alpha1
kind: RecommendationPolicy
metadata:
  name: unused
spec:
  placement:
    clusterSelector: {}
  template:
    runInterval: 6h
    resourceSelectors:
      - {apiVersion: v1, kind: Node}
      - {apiVersion: v1, kind: PersistentVolume}
      - {apiVersion: v1, kind: Service}
    recommenders:
      - name: IdleNode
        config: {cpu-request-utilization: "0.1", memory-request-utilization: "0.1"}
      - name: Volume
      - name: Service
