apiVersion: v1
kind: ConfigMap
metadata:
  name: demo-pulsar
  namespace: default
  labels: {hubward.dev/share: "true"}
data:
  brokerServiceURL: pulsar://pulsar.demo-pulsar:6650
  webServiceURL: http://pulsar.demo-pulsar:8080
---
# One of Pulsar's own examples: it adds "!" to each message.
apiVersion: hub.hubward.dev/v1alpha1
kind: FunctionPolicy
metadata: {name: demo-exclaim, namespace: default}
spec:
  placement:
    clusterSelector:
      matchLabels: {region: eu}
  template:
    image: hubward-demo/pulsar:local
    className: org.apache.pulsar.functions.api.examples.ExclamationFunction
    java: {jar: /pulsar/examples/api-examples.jar}
    input: {topics: [persistent://public/default/plain]}
    output: {topic: persistent://public/default/loud}
    subscriptionPosition: earliest
    pulsar: {pulsarConfig: demo-pulsar}
    resources:
      requests: {cpu: 100m, memory: 512Mi}
      limits: {memory: 512Mi}
