apiVersion: spoke.hubward.dev/v1alpha1
kind: Solver
metadata: {name: demo-burst}
spec:
  selector: {architecture: amd64}
  request: {cpu: "2", memory: 4Gi}
  purchase: true
  duration: 24h
