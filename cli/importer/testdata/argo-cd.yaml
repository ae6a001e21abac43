apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: metrics
  namespace: argocd
  finalizers: [resources-finalizer.argocd.argoproj.io]
spec:
  project: default
  destination: {server: "https://kubernetes.default.svc", namespace: monitoring}
  source:
    repoURL: https://charts.example.com/observe
    chart: metrics
    targetRevision: 3.2.0
    helm:
      values: |
        retention: 7d
        scrape: {interval: 30s}
      parameters:
        - {name: scrape.timeout, value: "10"}
        - {name: build, value: "42", forceString: true}
        - {name: zones, value: "a,b"}
        - {name: 'podLabels.example\.com/app', value: $ARGOCD_APP_NAME}
  ignoreDifferences:
    - {group: apps, kind: Deployment, jsonPointers: [/spec/replicas]}
    - kind: Service
      name: metrics.web
      jqPathExpressions: ['.metadata.annotations["example.com/lb"]', ".spec.ports[]?.nodePort"]
  syncPolicy:
    automated: {prune: true, selfHeal: true}
    syncOptions: [CreateNamespace=true, Replace=true]
---
apiVersion: v1
kind: Secret
metadata:
  name: charts
  namespace: argocd
  labels: {argocd.argoproj.io/secret-type: repo-creds}
stringData: {url: "https://charts.example.com", username: robot, password: hush-login}
---
apiVersion: v1
kind: Secret
metadata:
  name: edge-1
  namespace: argocd
  labels: {argocd.argoproj.io/secret-type: cluster}
stringData: {config: hush-cluster}
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: logs
  namespace: argocd
  finalizers: [resources-finalizer.argocd.argoproj.io/background]
spec:
  project: platform
  destination: {name: in-cluster, namespace: logs}
  sources:
    - repoURL: registry.example.com/charts
      chart: store
      targetRevision: 1.0.0
      helm:
        valueFiles: [$site/store.yaml]
        valuesObject: {replicas: 3}
    - repoURL: oci://registry.example.com/charts/shipper
      path: .
      targetRevision: 2.0.0
      helm: {releaseName: shipper}
    - {repoURL: "https://git.example.com/site.git", ref: site}
