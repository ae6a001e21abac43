apiVersion: hub.hubward.dev/v1alpha1
kind: SpokeUpgradePolicy
metadata:
  name: demo-upgrade
spec:
  placement:
    clusterNames: [edge-2]
  template:
    version: demo-next
    settle: 10s
