apiVersion: v1
kind: ConfigMap
metadata:
  name: demo-pulsar
  namespace: default
  labels: {hubward.dev/share: "true"}
data:
  brokerServiceURL: pulsar://broker.example.com:6650
  webServiceURL: http://broker.example.com:8080
---
apiVersion: hub.hubward.dev/v1alpha1
kind: FunctionPolicy
metadata: {name: demo-enrich, namespace: default}
spec:
  placement:
    clusterSelector: {matchLabels: {region: eu}}
  template:
    image: example.com/enrich:1.4
    className: com.example.Enrich
    java: {jar: /pulsar/enrich.jar}
    input: {topics: [persistent://public/default/raw]}
    output: {topic: persistent://public/default/enriched}
    pulsar: {pulsarConfig: demo-pulsar}
    resources:
      requests: {cpu: 100m, memory: 512Mi}
    maxReplicas: 5
