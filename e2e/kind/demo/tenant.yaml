apiVersion: hub.hubward.dev/v1alpha1
kind: BundlePolicy
metadata: {name: worker, namespace: demo-team}
spec:
  placement:
    clusterSelector: {}
  createNamespace: true
  template:
    manifests:
      - apiVersion: v1
        kind: Pod
        metadata: {name: worker}
        spec:
          terminationGracePeriodSeconds: 0
          securityContext: {runAsNonRoot: true, runAsUser: 65534, seccompProfile: {type: RuntimeDefault}}
          containers:
            - name: worker
              image: hubward-demo/busybox:local
              command: [sh, -c, 'echo "Running as user $(id -u)" && exec sleep 86400']
              securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
