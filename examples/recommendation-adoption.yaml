# Resizes the Deployments that opt in, on one cluster, with or without a hub.
# The spoke chart must have recommendations.allowAdoption: true.
apiVersion: spoke.hubward.dev/v1alpha1
kind: RecommendationRule
metadata:
  name: resize
spec:
  runInterval: 24h
  resourceSelectors:
    - apiVersion: apps/v1
      kind: Deployment
      labelSelector:
        matchLabels: {right-size: auto}
  recommenders:
    - name: Resource
      config: {preset: cautious}
  tolerancePercent: 15
  adoption: Auto
  autoAdoption:
    maxStepPercent: 25
