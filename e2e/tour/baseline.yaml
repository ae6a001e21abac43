apiVersion: hub.hubward.dev/v1alpha1
kind: ClusterBundlePolicy
metadata: {name: demo-baseline}
spec:
  placement:
    clusterSelector: {}
  template:
    targetNamespace: demo-platform
    manifests:
      - apiVersion: v1
        kind: ConfigMap
        metadata: {name: site}
        data: {cluster: "${cluster.name}", region: "${cluster.labels.region}"}
      - apiVersion: networking.k8s.io/v1
        kind: NetworkPolicy
        metadata: {name: deny-ingress}
        spec: {podSelector: {}, policyTypes: [Ingress]}
