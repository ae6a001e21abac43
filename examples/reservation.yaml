# What a Solver does, by hand: follow the offers, and hold a piece of one. Set
# purchase to buy it. The Reservation waits until its candidate exists: here,
# flavor.yaml on a cluster named edge-2, which has a node with the label pool=batch.
apiVersion: spoke.hubward.dev/v1alpha1
kind: Discovery
metadata:
  name: two-cores
  namespace: default
spec:
  selector:
    resources:
      cpu: {min: "2"}
  subscribe: true
---
apiVersion: spoke.hubward.dev/v1alpha1
kind: Reservation
metadata:
  name: chosen
  namespace: default
spec:
  candidate: two-cores-edge-2-batch
  request: {cpu: "2", memory: 4Gi}
  holdFor: 10m
  purchase: false
