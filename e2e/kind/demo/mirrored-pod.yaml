apiVersion: v1
kind: Pod
metadata: {name: demo-mirrored, namespace: default}
spec:
  terminationGracePeriodSeconds: 0
  containers:
    - name: shell
      image: registry.invalid/demo/shell:v1
      imagePullPolicy: Always
      command: [sleep, "86400"]
