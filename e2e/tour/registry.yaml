# Every node may pull from a registry that has no TLS.
apiVersion: hub.hubward.dev/v1alpha1
kind: RegistryPolicy
metadata: {name: demo-registry}
spec:
  placement:
    clusterSelector: {}
  template:
    registries:
      - name: demo.example.com:5000
        plainHTTP: true
