apiVersion: spoke.hubward.dev/v1alpha1
kind: Solver
metadata: {name: burst, namespace: default}
spec:
  request: {cpu: "2", memory: 4Gi}
  purchase: true
  duration: 24h
  functionNamespaces: [default]
