# With no `verify`, Hubward itself never contacts the mirror.
apiVersion: hub.hubward.dev/v1alpha1
kind: RegistryPolicy
metadata: {name: demo-mirror}
spec:
  placement:
    clusterSelector: {}
  template:
    registries:
      - name: docker.io
        mirrors:
          - url: https://mirror.example.com
