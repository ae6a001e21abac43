apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata: {name: agent, namespace: argocd}
spec:
  generators:
    - clusters:
        selector:
          matchLabels: {argocd.argoproj.io/secret-type: cluster, env: prod}
        values: {version: 1.8.0, site: "site-{{name}}"}
  template:
    metadata:
      name: "{{name}}-agent"
    spec:
      project: default
      destination: {server: "{{server}}", namespace: agents}
      source:
        repoURL: https://charts.example.com
        chart: agent
        targetRevision: "{{values.version}}"
        helm:
          values: |
            cluster: {{name}}
            site: {{ values.site }}
            region: "{{metadata.labels.topology.example.com/region}}"
            alert: "{{ $labels.instance }} in ${cluster.name}"
      syncPolicy:
        automated: {prune: true, selfHeal: true}
---
apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata: {name: dns, namespace: argocd}
spec:
  goTemplate: true
  goTemplateOptions: [missingkey=error]
  generators:
    - clusters: {}
  syncPolicy: {preserveResourcesOnDeletion: true}
  strategy:
    type: RollingSync
    rollingSync:
      steps:
        - matchExpressions: [{key: wave, operator: In, values: [canary]}]
        - matchExpressions: [{key: wave, operator: In, values: [main]}]
          maxUpdate: 0
  template:
    metadata:
      name: "dns-{{.nameNormalized}}"
      labels: {wave: "{{.metadata.labels.tier}}"}
    spec:
      project: default
      destination: {name: "{{.name}}", namespace: dns}
      source:
        repoURL: https://charts.example.com
        chart: dns
        targetRevision: 0.9.1
        helm:
          releaseName: dns
          valuesObject:
            zone: '{{ index .metadata.labels "example.com/zone" }}.example.com'
          parameters:
            - {name: owner, value: "{{ .name }}"}
