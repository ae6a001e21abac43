apiVersion: registry.runtime.x-copilot.io/v1alpha1
kind: RegistryConfigs
metadata:
  name: plant-registries
  labels: {team: platform}
spec:
  selector:
    matchLabels: {app: plant-registries}
  template:
    metadata:
      labels: {copied: "no"}
    spec:
      retry_num: 500
      hostConfigs:
        - server: https://images.example.com
          capabilities: [pull]
        - server: http://10.0.0.7:5000
          capabilities: [pull, resolve, push]
          override_path: true
        - server: https://Images.example.com/
          capabilities: [pull, resolve]
          ca_secret_ref: plant-ca
          header:
            Authorization: Basic cm9ib3Q6aHVzaC1oZWFkZXI=
            X-Site: ${cluster.name}
        - server: https://robot:hush-url@harbor.example.com/team
          capabilities: [resolve, pull, pull]
          skip_verify: true
        - server: https://proxy.example.com/v2/cache
          capabilities: [pull, resolve]
          override_path: true
          header: {authorization: Bearer hush-token}
        - server: bare.example.com
          capabilities: [push]
---
apiVersion: v1
kind: Secret
metadata:
  name: plant-ca
  namespace: runtime-copilot
  labels: {argocd.argoproj.io/instance: plant}
stringData:
  ca.crt: hush-certificate
---
apiVersion: config.registry.runtime.copilot.io/v1alpha1
kind: NodeRegistryConfigs
metadata:
  name: one-node
spec:
  nodeName: worker-3
  type: containerd
  hostConfigs:
    - {server: "https://lab.example.com", capabilities: [pull, resolve, push], ca_secret_ref: lab-ca}
---
apiVersion: registry.runtime.x-copilot.io/v1alpha1
kind: NodeRegistryConfigs
metadata:
  name: plant-registries-5d1c
  ownerReferences:
    - {apiVersion: registry.runtime.x-copilot.io/v1alpha1, kind: RegistryConfigs, name: plant-registries, uid: "1"}
spec: {nodeName: worker-1, type: containerd}
