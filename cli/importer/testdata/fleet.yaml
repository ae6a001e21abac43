defaultNamespace: shop
helm:
  repo: https://charts.example.com
  chart: shop
  version: 2.1.0
  releaseName: shop
  timeoutSeconds: 600
  values:
    replicas: 2
    cluster: ${ .ClusterName }
    region: global.fleet.clusterLabels.region
    host: shop.${ get .ClusterLabels "zone" }.example.com
dependsOn:
  - name: platform-database
diff:
  comparePatches:
    - apiVersion: apps/v1
      kind: Deployment
      name: shop
      operations: [{op: remove, path: /spec/replicas}]
overrideTargets:
  - clusterSelector:
      matchLabels: {shop: "yes"}
rolloutStrategy:
  partitions:
    - name: canary
      clusterSelector:
        matchLabels: {tier: canary}
targetCustomizations:
  - name: lab
    clusterSelector:
      matchLabels: {env: lab}
    doNotDeploy: true
  - name: flagship
    clusterName: edge-1
    helm:
      values: {replicas: 9}
  - name: canary
    clusterSelector:
      matchLabels: {tier: canary}
    helm:
      version: 2.2.0
  - name: large
    clusterSelector:
      matchLabels: {size: large}
    helm:
      values:
        replicas: 5
        cache: {size: 4Gi}
