# Policies in the namespace team-a may be placed on the clusters in Europe.
apiVersion: hub.hubward.dev/v1alpha1
kind: ClusterGrant
metadata:
  name: team-a
spec:
  namespaces: [team-a]
  clusterSelector:
    matchLabels: {region: eu}
