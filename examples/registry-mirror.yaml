# Every node in the region eu pulls Docker Hub's images through a mirror.
apiVersion: hub.hubward.dev/v1alpha1
kind: RegistryPolicy
metadata:
  name: docker-mirror
spec:
  placement:
    clusterSelector:
      matchLabels: {region: eu}
  template:
    registries:
      - name: docker.io
        mirrors:
          - url: https://mirror.example.com
