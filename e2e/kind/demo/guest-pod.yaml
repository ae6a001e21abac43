# A bought namespace takes only pods that meet the restricted standard.
apiVersion: v1
kind: Pod
metadata:
  name: demo-guest
spec:
  terminationGracePeriodSeconds: 0
  securityContext:
    runAsNonRoot: true
    runAsUser: 65534
    seccompProfile: {type: RuntimeDefault}
  containers:
    - name: shell
      image: hubward-demo/busybox:local
      command: [sh, -c, 'echo "Running on $NODE" && sleep 86400']
      env:
        - name: NODE
          valueFrom:
            fieldRef: {fieldPath: spec.nodeName}
      securityContext:
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
