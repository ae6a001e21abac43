apiVersion: source.toolkit.fluxcd.io/v1
kind: HelmRepository
metadata: {name: platform, namespace: flux-system}
spec:
  url: https://charts.example.com/platform
  interval: 1h
  secretRef: {name: login}
  certSecretRef: {name: ca}
---
apiVersion: v1
kind: Secret
metadata: {name: login, namespace: flux-system}
stringData: {username: robot, password: hush-login}
---
apiVersion: v1
kind: Secret
metadata: {name: ca, namespace: flux-system}
stringData: {ca.crt: a certificate}
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: gateway
  namespace: edge
  labels: {team: network, kustomize.toolkit.fluxcd.io/name: apps}
spec:
  interval: 10m
  timeout: 8m
  chart:
    spec:
      chart: gateway
      version: 4.12.1
      sourceRef: {kind: HelmRepository, name: platform, namespace: flux-system}
  dependsOn: [{name: issuer, namespace: flux-system}]
  install: {createNamespace: true, remediation: {retries: 3}}
  upgrade: {crds: CreateReplace, force: true}
  values:
    replicas: 2
    banner: ${cluster.name} is only text here
    resources: {limits: null}
    auth: {user: admin, token: replaced}
  valuesFrom:
    - {kind: ConfigMap, name: tuning}
    - {kind: Secret, name: token, valuesKey: token, targetPath: auth.token}
    - {kind: Secret, name: extra, optional: true}
  driftDetection:
    mode: enabled
    ignore: [{paths: [/spec/replicas], target: {kind: Deployment}}]
  commonMetadata:
    labels: {owner: network}
  postRenderers:
    - kustomize:
        patches:
          - target: {kind: Deployment, name: gateway}
            patch: |
              - {op: add, path: /spec/minReadySeconds, value: 10}
        images: [{name: gateway, newTag: "2"}]
  healthCheckExprs:
    - {apiVersion: example.com/v1, kind: Route, current: status.ready}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: tuning, namespace: edge}
data: {values.yaml: "workers: 4\n"}
---
apiVersion: v1
kind: Secret
metadata: {name: token, namespace: edge}
data: {token: aHVzaC10b2tlbg==}
---
apiVersion: source.toolkit.fluxcd.io/v1
kind: OCIRepository
metadata: {name: issuer, namespace: flux-system}
spec:
  url: oci://registry.example.com/charts/issuer
  ref: {tag: 1.4.0_build.7}
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: issuer, namespace: flux-system}
spec:
  targetNamespace: pki
  chartRef: {kind: OCIRepository, name: issuer}
---
apiVersion: source.toolkit.fluxcd.io/v1beta2
kind: HelmRepository
metadata: {name: mirror, namespace: edge}
spec: {type: oci, url: "oci://mirror.example.com/charts", insecure: true}
---
apiVersion: helm.toolkit.fluxcd.io/v2beta1
kind: HelmRelease
metadata: {name: cache, namespace: edge}
spec:
  releaseName: edge-cache
  chart:
    spec:
      chart: data/cache
      version: 2.x
      sourceRef: {kind: HelmRepository, name: mirror}
  postRenderers:
    - kustomize:
        patchesStrategicMerge:
          - {apiVersion: v1, kind: Service, metadata: {name: cache}, spec: {type: NodePort}}
