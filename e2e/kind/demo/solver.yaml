apiVersion: spoke.hubward.dev/v1alpha1
kind: Solver
metadata: {name: demo-burst, namespace: default}
spec:
  selector: {access: Kubeconfig}
  request: {cpu: 500m, memory: 512Mi}
  purchase: true
  duration: 24h
