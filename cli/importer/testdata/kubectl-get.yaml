apiVersion: v1
kind: List
metadata: {resourceVersion: ""}
items:
  - apiVersion: compute.functionmesh.io/v1alpha1
    kind: Function
    metadata:
      name: echo
      namespace: shop
      uid: 3f0c1f0e-0000-4000-8000-000000000001
      resourceVersion: "8812"
      generation: 4
      creationTimestamp: "2026-03-01T10:00:00Z"
      finalizers: [cleanup.subscription.finalizer]
      managedFields: [{manager: kubectl, operation: Update}]
      labels: {team: shop, kustomize.toolkit.fluxcd.io/name: apps}
      annotations:
        argocd.argoproj.io/sync-wave: "2"
        kubectl.kubernetes.io/last-applied-configuration: '{"spec":{"funcConfig":{"password":"hush-old"}}}'
    spec:
      input: {topics: [in]}
      output: {}
      pod: {}
      resources: {}
      golang: {go: /pulsar/echo}
      pulsar: {pulsarConfig: pulsar}
    status: {replicas: 1}
  - apiVersion: apps/v1
    kind: StatefulSet
    metadata:
      name: echo-function
      namespace: shop
      ownerReferences: [{apiVersion: compute.functionmesh.io/v1alpha1, kind: Function, name: echo, uid: "1"}]
  - apiVersion: v1
    kind: ConfigMap
    metadata:
      name: pulsar
      namespace: shop
      uid: 3f0c1f0e-0000-4000-8000-000000000002
      resourceVersion: "17"
      creationTimestamp: "2026-03-01T09:00:00Z"
      finalizers: [example.com/in-use]
      ownerReferences: [{apiVersion: example.com/v1, kind: Broker, name: main, uid: "2"}]
      annotations:
        kubectl.kubernetes.io/last-applied-configuration: "{}"
    data: {brokerServiceURL: "pulsar://broker:6650"}
  - apiVersion: compute.functionmesh.io/v1alpha1
    kind: Function
    metadata: {name: going, namespace: shop, deletionTimestamp: "2026-03-02T10:00:00Z"}
