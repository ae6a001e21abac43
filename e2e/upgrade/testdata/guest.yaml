# It runs in the namespace that was bought. The suite fills in the Contract's name.
apiVersion: hub.hubward.dev/v1alpha1
kind: FunctionPolicy
metadata: {name: guest, namespace: default}
spec:
  placement: {contracts: [CONTRACT]}
  template:
    image: example.com/count:2.0
    className: count.Count
    python: {py: /pulsar/count.py}
    input: {topics: [persistent://public/default/enriched]}
    pulsar: {pulsarConfig: pulsar, authSecret: pulsar-login}
    resources:
      requests: {cpu: 100m, memory: 512Mi}
