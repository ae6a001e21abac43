# Up to 300 clusters named store-* may join, and get the label tier=edge.
# Make a secret of your own, and put its hash here:
#   secret=$(openssl rand -hex 32); printf %s "$secret" | sha256sum
apiVersion: hub.hubward.dev/v1alpha1
kind: JoinToken
metadata:
  name: stores
spec:
  secretSHA256: "0000000000000000000000000000000000000000000000000000000000000000"
  expiresAt: "2030-01-01T00:00:00Z"
  maxUses: 300
  names: [store-*]
  labels: {tier: edge}
