apiVersion: spoke.hubward.dev/v1alpha1
kind: Flavor
metadata: {name: demo-spare}
spec:
  limit: {cpu: "4", memory: 16Gi}
  partition:
    min: {cpu: 500m, memory: 512Mi}
    step: {cpu: 500m, memory: 512Mi}
  price: {amount: "0.03", currency: EUR, period: 1h}
