apiVersion: spoke.hubward.dev/v1alpha1
kind: Discovery
metadata: {name: demo-offers}
spec:
  subscribe: true
