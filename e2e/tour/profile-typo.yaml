# profile.yaml with a larger queue, and a key that no kernel has.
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
          kernel.msgmnb=65536
          kernel.msgmxa=65536
    recommend:
      - {profile: demo, priority: 30}
  rollout:
    stages:
      - name: canary
        clusterSelector: {matchLabels: {tier: canary}}
        soak: 2s
    onFailure: Rollback
