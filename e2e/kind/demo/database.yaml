# Only the suite uses this.
apiVersion: hub.hubward.dev/v1alpha1
kind: ClusterBundlePolicy
metadata:
  name: demo-database
spec:
  placement:
    clusterNames: [edge-2]
  rollout:
    stages:
      - name: canary
        clusterSelector:
          matchLabels: {region: us}
  template:
    targetNamespace: demo-database
    manifests:
      - apiVersion: apps/v1
        kind: StatefulSet
        metadata: {name: database}
        spec:
          selector:
            matchLabels: {app: database}
          template:
            metadata:
              labels: {app: database}
            spec:
              terminationGracePeriodSeconds: 1
              containers:
                - name: database
                  image: hubward-demo/busybox:local
                  command: [sh, -c]
                  args: [sleep 86400]
