apiVersion: spoke.hubward.dev/v1alpha1
kind: Flavor
metadata: {name: spare}
spec:
  limit: {cpu: "6", memory: 16Gi}
  price: {amount: "0.03", currency: EUR, period: 1h}
