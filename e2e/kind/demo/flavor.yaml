apiVersion: spoke.hubward.dev/v1alpha1
kind: Flavor
metadata:
  name: demo-spare
spec:
  limit: {cpu: "1", memory: 1Gi}
  price: {amount: "0.03", currency: EUR, period: 1h}
