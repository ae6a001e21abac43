# Plain objects in one team's namespace. Each cluster's spoke chart must list it in bundles.namespaces.
apiVersion: hub.hubward.dev/v1alpha1
kind: BundlePolicy
metadata:
  name: site
  namespace: default
spec:
  placement:
    clusterSelector: {}
  template:
    manifests:
      - apiVersion: v1
        kind: ConfigMap
        metadata: {name: site}
        data: {cluster: "${cluster.name}"}
