# Upgrades every cluster's spoke, canaries first. Each cluster's spoke chart must set upgrades.enabled.
apiVersion: hub.hubward.dev/v1alpha1
kind: SpokeUpgradePolicy
metadata:
  name: spokes
spec:
  placement:
    clusterSelector: {}
  rollout:
    stages:
      - name: canary
        clusterSelector:
          matchLabels: {tier: canary}
        soak: 1h
      - name: quarter
        size: 25%
        requireApproval: true
    timeout: 15m
  template:
    version: v0.3.0   # the tag of the spoke's image
