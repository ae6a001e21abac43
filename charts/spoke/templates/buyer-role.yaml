# What a buyer's kubeconfig may do, in its own namespace alone: run workloads.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: hubward-buyer
  labels:
    {{- include "hubward.labels" . | nindent 4 }}
{{- $all := "[get, list, watch, create, update, patch, delete, deletecollection]" }}
rules:
  - apiGroups: [""]
    resources: [pods, configmaps, secrets, services]
    verbs: {{ $all }}
  - apiGroups: [""]
    resources: [pods/attach, pods/exec, pods/portforward]
    verbs: [get, create]
  - apiGroups: [apps]
    resources: [deployments, deployments/scale, replicasets, replicasets/scale, statefulsets, statefulsets/scale]
    verbs: {{ $all }}
  - apiGroups: [batch]
    resources: [cronjobs, jobs]
    verbs: {{ $all }}
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: {{ $all }}
  - apiGroups: [""]
    resources: [events, limitranges, pods/log, replicationcontrollers, resourcequotas]
    verbs: [get, list, watch]
  - apiGroups: [apps]
    resources: [controllerrevisions, daemonsets]
    verbs: [get, list, watch]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [get, list, watch]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [get, list, watch]
