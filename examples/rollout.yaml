# Each region has its own mirror. A change goes to the canaries, then with an
# approval to a quarter of the fleet, then to the rest, and inside each cluster
# to a fifth of the nodes at a time. If it fails, it is rolled back.
apiVersion: hub.hubward.dev/v1alpha1
kind: RegistryPolicy
metadata:
  name: regional-mirror
spec:
  placement:
    clusterSelector: {}
  template:
    maxUnavailable: 20%
    registries:
      - name: docker.io
        mirrors:
          - url: https://mirror.${cluster.labels.region}.example.com
  overrides:
    - clusterSelector:
        matchLabels: {region: us}
      patch: {retries: 5}
  rollout:
    stages:
      - name: canary
        clusterSelector:
          matchLabels: {tier: canary}
        soak: 10m
      - name: quarter
        size: 25%
        requireApproval: true
    maxFailed: 0
    timeout: 10m
    onFailure: Rollback
  # Deleting the policy is refused until this is taken out.
  protect: true
