apiVersion: cluster.open-cluster-management.io/v1beta1
kind: Placement
metadata: {name: stores, namespace: retail}
spec:
  clusterSets: [retail]
  predicates:
    - requiredClusterSelector:
        labelSelector:
          matchLabels: {format: mall}
    - requiredClusterSelector:
        labelSelector:
          matchLabels: {format: street}
  decisionStrategy:
    groupStrategy:
      decisionGroups:
        - groupName: pilot
          groupClusterSelector:
            labelSelector:
              matchLabels: {pilot: "true"}
---
apiVersion: work.open-cluster-management.io/v1alpha1
kind: ManifestWorkReplicaSet
metadata: {name: till, namespace: retail}
spec:
  placementRefs:
    - name: stores
      rolloutStrategy:
        type: Progressive
        progressive:
          mandatoryDecisionGroups: [{groupName: pilot}]
          maxConcurrency: 50%
          maxFailures: 2
          minSuccessTime: 5m
          progressDeadline: 20m
  manifestWorkTemplate:
    deleteOption:
      propagationPolicy: SelectivelyOrphan
      selectivelyOrphans:
        orphaningRules: [{resource: configmaps, namespace: till, name: prices}]
    manifestConfigs:
      - resourceIdentifier: {resource: configmaps, namespace: till, name: prices}
        updateStrategy: {type: CreateOnly}
      - resourceIdentifier: {group: apps, resource: deployments, namespace: till, name: till}
        feedbackRules: [{type: WellKnownStatus}]
        updateStrategy:
          type: ServerSideApply
          serverSideApply:
            ignoreFields: [{condition: OnSpokePresent, jsonPaths: [.spec.replicas]}]
    workload:
      manifests:
        - apiVersion: v1
          kind: ConfigMap
          metadata: {name: prices, namespace: till}
          data: {header: "${cluster.name} is only text here"}
        - apiVersion: v1
          kind: Secret
          metadata: {name: bank, namespace: till}
          stringData: {key: hush-bank}
        - apiVersion: apps/v1
          kind: Deployment
          metadata: {name: till, namespace: till}
          spec:
            selector:
              matchLabels: {app: till}
            template:
              metadata:
                labels: {app: till}
              spec:
                containers: [{name: till, image: "registry.example.com/till:3"}]
