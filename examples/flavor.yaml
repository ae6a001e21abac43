# On a cluster that lends: up to 16 CPUs of its nodes with the label pool=batch,
# to clusters in the region eu, for at most a week at a time.
apiVersion: spoke.hubward.dev/v1alpha1
kind: Flavor
metadata:
  name: batch
spec:
  nodeSelector:
    matchLabels: {pool: batch}
  limit: {cpu: "16", memory: 64Gi, nvidia.com/gpu: "0"}
  partition:
    min: {cpu: "1", memory: 1Gi}
    step: {cpu: "1", memory: 1Gi}
  price: {amount: "0.03", currency: EUR, period: 1h}
  buyerSelector:
    matchLabels: {region: eu}
  maxDuration: 168h
