apiVersion: spoke.hubward.dev/v1alpha1
kind: Flavor
metadata: {name: spare}
spec:
  limit: {cpu: "4", memory: 16Gi}
  partition:
    min: {cpu: 500m, memory: 512Mi}
    step: {cpu: 500m, memory: 512Mi}
  price: {amount: "0.03", currency: EUR, period: 1h}
---
# The cluster's owner applies this by hand, and the hub has no say in it.
apiVersion: spoke.hubward.dev/v1alpha1
kind: Tuning
metadata: {name: local}
spec:
  sysctls: {net.core.somaxconn: "100001"}
