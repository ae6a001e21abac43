# A Java function from an image, on every cluster in Europe. It scales on CPU, and
# its subscription goes when the policy does.
apiVersion: v1
kind: ConfigMap
metadata:
  name: pulsar
  namespace: default
  labels: {hubward.dev/share: "true"}
data:
  brokerServiceURL: pulsar://broker.pulsar.svc:6650
  webServiceURL: http://broker.pulsar.svc:8080
---
apiVersion: hub.hubward.dev/v1alpha1
kind: FunctionPolicy
metadata:
  name: enrich
  namespace: default
spec:
  placement:
    clusterSelector:
      matchLabels: {region: eu}
  template:
    image: example.com/enrich:1.4
    className: com.example.Enrich
    java: {jar: /pulsar/enrich.jar}
    input: {topics: [persistent://public/default/raw]}
    output: {topic: persistent://public/default/enriched}
    funcConfig: {currency: EUR}
    pulsar: {pulsarConfig: pulsar}
    resources:
      requests: {cpu: 200m, memory: 1Gi}
      limits: {memory: 1Gi}
    maxReplicas: 5
    cleanupSubscription: true
