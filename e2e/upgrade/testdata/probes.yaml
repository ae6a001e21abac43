# The suite edits these after each step of an upgrade, to see that changes still
# reach the nodes. Snapshots leave out whatever has "probe" in its name.
apiVersion: v1
kind: Secret
metadata:
  name: probe
  namespace: hubward-system
  labels: {hubward.dev/share: "true"}
stringData: {username: probe, password: "1"}
---
apiVersion: hub.hubward.dev/v1alpha1
kind: RegistryPolicy
metadata: {name: probe}
spec:
  placement: {clusterSelector: {}}
  template:
    nodeSelector: {matchLabels: {kubernetes.io/hostname: node-a}}
    registries:
      - name: probe.example.com
        credentialsSecretRef: {name: probe}
---
apiVersion: hub.hubward.dev/v1alpha1
kind: TuningPolicy
metadata: {name: probe}
spec:
  placement: {clusterSelector: {}}
  template:
    sysctls: {vm.swappiness: "1"}
