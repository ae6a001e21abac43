apiVersion: hub.hubward.dev/v1alpha1
kind: TuningPolicy
metadata: {name: demo-profile}
spec:
  placement:
    clusterSelector: {}
  template:
    retries: 0
    profiles:
      - name: demo
        data: |
          [sysctl]
          kernel.msgmnb=32768
    recommend:
      - {profile: demo, priority: 30}
  rollout:
    stages:
      - name: canary
        clusterSelector: {matchLabels: {tier: canary}}
        soak: 2s
    onFailure: Rollback
