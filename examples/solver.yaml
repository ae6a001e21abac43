# On a cluster that borrows: buys four CPUs, of which two lie on one node, and
# writes the Secret burst-kubeconfig.
apiVersion: spoke.hubward.dev/v1alpha1
kind: Solver
metadata:
  name: burst
  namespace: default
spec:
  selector:
    architecture: amd64
    access: Kubeconfig
    piece: {cpu: "2"}
    maxPrice: {amount: "0.05", currency: EUR, period: 1h}
  request: {cpu: "4", memory: 8Gi}
  purchase: true
  duration: 24h
