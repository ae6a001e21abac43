apiVersion: hub.hubward.dev/v1alpha1
kind: BundlePolicy
metadata: {name: demo-search, namespace: default}
spec:
  placement:
    clusterSelector: {}
    pick:
      count: 1
      prefer:
        - weight: 10
          clusterSelector:
            matchLabels: {region: eu}
      failoverAfter: 15s
  template:
    manifests:
      - apiVersion: v1
        kind: Pod
        metadata: {name: demo-search}
        spec:
          terminationGracePeriodSeconds: 0
          securityContext: {runAsNonRoot: true, runAsUser: 65534, seccompProfile: {type: RuntimeDefault}}
          containers:
            - name: search
              image: hubward-demo/busybox:local
              # It takes ten seconds to start.
              command: [sh, -c, 'sleep 10 && echo "Served by ${cluster.name}" >/www/index.html && exec httpd -f -p 8080 -h /www']
              readinessProbe: {httpGet: {port: 8080}, periodSeconds: 2}
              securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
              volumeMounts: [{name: www, mountPath: /www}]
          volumes: [{name: www, emptyDir: {}}]
