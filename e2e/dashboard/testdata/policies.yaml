apiVersion: hub.hubward.dev/v1alpha1
kind: Spoke
metadata:
  name: far
  labels: {region: ap}
---
apiVersion: v1
kind: Secret
metadata:
  name: mirror-login
  namespace: hubward-system
  labels: {hubward.dev/share: "true"}
type: kubernetes.io/basic-auth
stringData: {username: fleet, password: not-for-any-browser}
---
apiVersion: hub.hubward.dev/v1alpha1
kind: RegistryPolicy
metadata: {name: mirror}
spec:
  placement: {clusterSelector: {}}
  template:
    registries:
      - name: quay.io
        mirrors:
          - url: https://mirror.example.com
            credentialsSecretRef: {name: mirror-login}
---
# The kernel of edge's node-b lacks this key.
apiVersion: hub.hubward.dev/v1alpha1
kind: TuningPolicy
metadata: {name: queues}
spec:
  placement: {clusterNames: [core, edge]}
  template:
    retries: 0
    sysctls: {kernel.msgmnb: "32768"}
---
# The node's agent quotes this line in its message.
apiVersion: hub.hubward.dev/v1alpha1
kind: TuningPolicy
metadata: {name: markup}
spec:
  placement: {clusterNames: [core]}
  template:
    retries: 0
    profiles:
      - name: markup
        data: |
          <img src=x onerror=alert(1)><b>bold</b>
    recommend:
      - {profile: markup, priority: 30}
---
apiVersion: hub.hubward.dev/v1alpha1
kind: RecommendationPolicy
metadata: {name: right-size}
spec:
  placement: {clusterNames: [edge]}
  template:
    runInterval: 24h
    resourceSelectors:
      - {apiVersion: apps/v1, kind: Deployment}
    namespaceSelector: {matchNames: [default]}
    recommenders:
      - name: Resource
