# No name under .invalid exists, so these images can come only from the mirror.
apiVersion: hub.hubward.dev/v1alpha1
kind: RegistryPolicy
metadata:
  name: demo-mirror
spec:
  placement:
    clusterSelector: {}
  template:
    registries:
      - name: registry.invalid
        verify: {image: "demo/shell:v1"}
        mirrors:
          - url: http://hubward-mirror:5000
            allowPullSecrets: true
