# What a user of the release has on its hub. The release must accept these
# manifests, so they take no newer field.
apiVersion: v1
kind: Secret
metadata:
  name: login
  namespace: hubward-system
  labels: {hubward.dev/share: "true"}
stringData: {username: fleet, password: first-password}
---
apiVersion: hub.hubward.dev/v1alpha1
kind: RegistryPolicy
metadata: {name: public}
spec:
  placement: {clusterSelector: {}}
  template:
    maxUnavailable: 2
    registries:
      - name: docker.io
        mirrors: [{url: "https://${cluster.name}.example.com"}]
      - {name: "registry.example.com:5000", plainHTTP: true}
---
# The suite makes the Secret certificates. Docker takes no credentials.
apiVersion: hub.hubward.dev/v1alpha1
kind: RegistryPolicy
metadata: {name: private}
spec:
  placement: {clusterSelector: {}}
  template:
    confirmWithin: 16s
    registries:
      - name: quay.io
        mirrors:
          - url: https://harbor.example.com/quay
            credentialsSecretRef: {name: login}
            caSecretRef: {name: certificates}
            clientCertSecretRef: {name: certificates}
  overrides:
    - clusterSelector: {matchLabels: {tier: canary}}
      patch: {retries: 5}
---
# Its second revision reaches the canary, and then awaits approval.
apiVersion: hub.hubward.dev/v1alpha1
kind: RegistryPolicy
metadata: {name: staged}
spec:
  placement: {clusterSelector: {}}
  template:
    registries:
      - name: ghcr.io
        mirrors:
          - url: https://first.example.com
            credentialsSecretRef: {name: login}
  rollout:
    stages:
      - name: canary
        clusterSelector: {matchLabels: {tier: canary}}
        soak: 1s
      - name: others
        size: 100%
        requireApproval: true
---
apiVersion: hub.hubward.dev/v1alpha1
kind: TuningPolicy
metadata: {name: kernel}
spec:
  placement: {clusterSelector: {}}
  template:
    confirmWithin: 16s
    sysctls: {fs.inotify.max_user_watches: "524288"}
    profiles:
      - name: search
        data: |
          [sysctl]
          vm.max_map_count=>262144
          [sysfs]
          /sys/kernel/mm/ksm/run=1
    recommend: [{profile: search, priority: 20}]
---
# Its second revision fails on the canary.
apiVersion: hub.hubward.dev/v1alpha1
kind: TuningPolicy
metadata: {name: rolled-back}
spec:
  placement: {clusterSelector: {}}
  template:
    retries: 0
    sysctls: {kernel.msgmnb: "100001"}
  rollout:
    stages:
      - name: canary
        clusterSelector: {matchLabels: {tier: canary}}
---
# It is deleted, and its Tunings stay.
apiVersion: hub.hubward.dev/v1alpha1
kind: TuningPolicy
metadata: {name: orphan}
spec:
  deletionPolicy: Orphan
  placement: {clusterSelector: {}}
  template:
    sysctls: {kernel.msgmax: "100001"}
---
# It is deleted, and leaves a Tombstone.
apiVersion: hub.hubward.dev/v1alpha1
kind: TuningPolicy
metadata: {name: deleted}
spec:
  placement: {clusterSelector: {}}
  template:
    sysctls: {fs.aio-max-nr: "100001"}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: pulsar
  namespace: default
  labels: {hubward.dev/share: "true"}
data:
  brokerServiceURL: pulsar://broker.example.com:6650
  webServiceURL: http://broker.example.com:8080
---
apiVersion: v1
kind: Secret
metadata:
  name: pulsar-login
  namespace: default
  labels: {hubward.dev/share: "true"}
stringData:
  clientAuthenticationPlugin: org.apache.pulsar.client.impl.auth.AuthenticationToken
  clientAuthenticationParameters: token:first
---
apiVersion: hub.hubward.dev/v1alpha1
kind: FunctionPolicy
metadata: {name: enrich, namespace: default}
spec:
  placement: {clusterSelector: {}}
  template:
    image: example.com/enrich:1.4
    className: com.example.Enrich
    java: {jar: /pulsar/enrich.jar}
    input: {topics: [persistent://public/default/raw]}
    output: {topic: persistent://public/default/enriched}
    funcConfig: {currency: EUR}
    pulsar: {pulsarConfig: pulsar, authSecret: pulsar-login}
    resources:
      requests: {cpu: 100m, memory: 512Mi}
    maxReplicas: 5
  rollout:
    stages:
      - name: canary
        clusterSelector: {matchLabels: {tier: canary}}
---
apiVersion: hub.hubward.dev/v1alpha1
kind: RecommendationPolicy
metadata: {name: by-hand}
spec:
  placement: {clusterSelector: {matchLabels: {tier: canary}}}
  template:
    runInterval: 24h
    resourceSelectors: [{apiVersion: apps/v1, kind: Deployment, name: api}]
    namespaceSelector: {matchNames: [shop]}
    recommenders: [{name: Resource}]
---
# Each run takes one more step, so a run that an upgrade repeated would change the workload.
apiVersion: hub.hubward.dev/v1alpha1
kind: RecommendationPolicy
metadata: {name: automatic}
spec:
  placement: {clusterSelector: {matchLabels: {tier: canary}}}
  template:
    runInterval: 24h
    resourceSelectors: [{apiVersion: apps/v1, kind: Deployment, name: search}]
    namespaceSelector: {matchNames: [shop]}
    recommenders: [{name: Resource}]
    adoption: Auto
