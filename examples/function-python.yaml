# A Python function from Pulsar's package service. Each site has its own broker,
# token and CA, which its chart allows with
# accept.localReferences: [default/pulsar, default/pulsar-login, default/pulsar-ca].
apiVersion: hub.hubward.dev/v1alpha1
kind: FunctionPolicy
metadata:
  name: alerts
  namespace: default
spec:
  placement:
    clusterSelector: {}
  localReferences: [{name: pulsar}, {name: pulsar-login}, {name: pulsar-ca}]
  template:
    className: alerts.Detect
    python: {py: alerts.py, pyLocation: "function://public/default/alerts@v3"}
    input: {topicPattern: persistent://public/default/sensor-.*}
    output: {topic: persistent://public/default/alerts}
    retainKeyOrdering: true
    pulsar:
      pulsarConfig: pulsar
      authSecret: pulsar-login
      tlsConfig: {enabled: true, certSecretName: pulsar-ca, certSecretKey: ca.crt}
