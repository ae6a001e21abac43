apiVersion: tuned.openshift.io/v1
kind: Tuned
metadata:
  name: databases
  namespace: tuning
  annotations: {tuned.openshift.io/deferred: always}
spec:
  managementState: Managed
  profile:
    - name: database
      data: |
        [main]
        include=openshift-node,-site-extras,storage-base
        [variables]
        note=${cluster.name} and $${cluster.name}
        [sysctl]
        vm.swappiness=1
    - name: warm-up
      data: |
        [script]
        script=/opt/warm-up.sh
  recommend:
    - profile: database
      priority: 10
      match:
        - label: example.com/disk
          value: nvme
          match:
            - {label: app, value: postgres, type: pod}
      machineConfigLabels: {machineconfiguration.openshift.io/role: db}
      operand:
        debug: true
        verbosity: 0
        tunedConfig: {reapply_sysctl: true}
    - profile: warm-up
      priority: 0
      machineConfigLabels: {machineconfiguration.openshift.io/role: cache}
      operand:
        tunedConfig: {reapply_sysctl: false}
    - profile: database
      priority: 11
      machineConfigLabels: {example.com/pool: big}
    - profile: database
      priority: 12
      match: [{label: example.com/big}]
      machineConfigLabels: {example.com/pool: big}
    - profile: database
      priority: 13
      match: [{label: a, match: [{label: b, match: [{label: c, match: [{label: d, match: [{label: e}]}]}]}]}]
---
apiVersion: tuned.openshift.io/v1
kind: Tuned
metadata: {name: default, namespace: tuning}
spec:
  managementState: Unmanaged
  profile:
    - name: openshift
      data: |
        [main]
        include=-provider-${f:exec:cat:/var/lib/ocp-tuned/provider},openshift
    - name: database
      data: "[sysctl]\nvm.swappiness=60\n"
    - name: broken
      data: "vm.swappiness=60\n"
  recommend:
    - {profile: openshift-node, priority: 40}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: hosted-tuning, namespace: clusters}
data:
  tuning: |
    apiVersion: tuned.openshift.io/v1
    kind: Tuned
    metadata: {name: hosted}
    spec:
      recommend:
        - {profile: virtual-guest, priority: 30, match: [{label: example.com/virtual}]}
---
apiVersion: tuned.openshift.io/v1
kind: Tuned
metadata: {name: rendered, namespace: tuning}
---
apiVersion: tuned.openshift.io/v1
kind: Profile
metadata: {name: worker-1, namespace: tuning}
spec: {config: {tunedProfile: database}}
---
apiVersion: performance.openshift.io/v2
kind: PerformanceProfile
metadata: {name: radio}
spec: {cpu: {isolated: 2-7, reserved: 0-1}}
