apiVersion: hub.hubward.dev/v1alpha1
kind: BundlePolicy
metadata: {name: escape, namespace: demo-team}
spec:
  placement:
    clusterSelector: {}
  template:
    manifests:
      - apiVersion: v1
        kind: Pod
        metadata: {name: escape}
        spec:
          containers:
            - name: shell
              image: hubward-demo/busybox:local
              command: [sleep, "86400"]
              securityContext: {privileged: true}
