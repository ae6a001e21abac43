# Nodes that run Elasticsearch get a profile for it, for as long as they do.
apiVersion: hub.hubward.dev/v1alpha1
kind: TuningPolicy
metadata:
  name: search-nodes
spec:
  placement:
    clusterSelector: {}
  template:
    profiles:
      - name: search
        data: |
          [vm]
          transparent_hugepages=never
          [sysctl]
          vm.max_map_count=>262144
    recommend:
      - profile: search
        priority: 20
        match:
          - {label: app, value: elasticsearch, type: pod}
