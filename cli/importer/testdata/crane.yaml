apiVersion: analysis.crane.io/v1alpha1
kind: RecommendationRule
metadata: {name: shop}
spec:
  runInterval: 1.5h
  namespaceSelector:
    matchNames: [shop, depot, shop]
  resourceSelectors:
    - kind: Deployment
      labelSelector: {matchLabels: {tier: web}}
    - {kind: Rollout, apiVersion: argoproj.io/v1alpha1, name: checkout}
    - {kind: Node, apiVersion: v1}
  recommenders:
    - name: Resource
      config:
        cpu-request-percentile: ".9"
        mem-model-history-length: 14d
        oom-protection: "False"
        cpu-sample-interval: 1m
        specification: "true"
    - name: HPA
      config: {predictable: "true", max-replicas-factor: "2.50", default-min-replicas: "0"}
    - name: Volume
    - name: Carbon
      config: {grid: eu}
---
apiVersion: analysis.crane.io/v1alpha1
kind: RecommendationRule
metadata: {name: nodes}
spec:
  namespaceSelector: {any: true, matchNames: [shop]}
  resourceSelectors: [{kind: Node, apiVersion: v1}]
  recommenders: [{name: IdleNode}]
---
apiVersion: analysis.crane.io/v1alpha1
kind: RecommendationRule
metadata: {name: nowhere}
spec:
  namespaceSelector: {}
  resourceSelectors: [{kind: Node, apiVersion: v1}]
  recommenders: [{name: IdleNode}]
---
apiVersion: analysis.crane.io/v1alpha1
kind: Analytics
metadata: {name: replicas, namespace: shop}
spec:
  type: Replicas
  completionStrategy: {completionStrategyType: Periodical, periodSeconds: 600}
  resourceSelectors: [{kind: StatefulSet, apiVersion: apps/v1}]
  config: {replicas.workload-min-replicas: "3", ehpa.fluctuation-threshold: "0"}
---
apiVersion: analysis.crane.io/v1alpha1
kind: Analytics
metadata: {name: replicas, namespace: crane-system}
spec:
  type: Replicas
  resourceSelectors: [{kind: Deployment, apiVersion: apps/v1}]
---
apiVersion: analysis.crane.io/v1alpha1
kind: RecommendationRule
metadata:
  name: replicas
  annotations: {analysis.crane.io/analytics-conversion: "1"}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: recommendation-configuration, namespace: crane-system}
data:
  config.yaml: |
    apiVersion: analysis.crane.io/v1alpha1
    kind: RecommendationConfiguration
    recommenders:
      - name: IdleNode
        acceptedResources: [{kind: Node, apiVersion: v1, labelSelector: {matchLabels: {pool: spot}}}]
        config: {cpu-usage-utilization: "0.1"}
      - name: Resource
        config: {cpu-request-percentile: "0.5", mem-request-percentile: "0.95"}
    recommenderPlugins: [{name: Carbon}]
---
apiVersion: analysis.crane.io/v1alpha1
kind: Recommendation
metadata: {name: shop-resource-x7k2p, namespace: shop}
---
apiVersion: autoscaling.crane.io/v1alpha1
kind: EffectiveHorizontalPodAutoscaler
metadata: {name: checkout, namespace: shop}
---
apiVersion: analysis.crane.io/v1alpha1
kind: ConfigSet
metadata: {name: settings, namespace: crane-system}
