{{- /* Roles for people. The chart binds none of them. */ -}}
{{- $policies := include "hubward.policies" . }}
{{- $namespaced := include "hubward.namespacedPolicies" . }}
{{- $lease := "- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [hubward-view], verbs: [get]}" | nindent 2 }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: hubward-tenant
  labels:
    {{- include "hubward.labels" . | nindent 4 }}
rules:
  - apiGroups: [hub.hubward.dev]
    resources: {{ $namespaced }}
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [hub.hubward.dev]
    resources: [fleetviews, approvals]
    verbs: [get, list, watch]
  {{- $lease }}
  # A policy names these, and they travel with it.
  - apiGroups: [""]
    resources: [secrets, configmaps]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: ["", events.k8s.io]
    resources: [events]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: hubward-approver
  labels:
    {{- include "hubward.labels" . | nindent 4 }}
rules:
  - apiGroups: [hub.hubward.dev]
    resources: [approvals]
    verbs: [get, list, watch, create]
  - apiGroups: [hub.hubward.dev]
    resources: {{ concat (fromJsonArray $policies) (list "fleetviews") | toJson }}
    verbs: [get, list, watch]
  {{- $lease }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: hubward-viewer
  labels:
    {{- include "hubward.labels" . | nindent 4 }}
rules:
  - apiGroups: [hub.hubward.dev]
    resources: {{ $policies }}
    verbs: [get, list, watch]
  - apiGroups: [hub.hubward.dev]
    resources: [spokes, spokereports, contracts, contracthistories, clustergrants, maintenancewindows, tombstones, approvals, fleetviews]
    verbs: [get, list, watch]
  {{- $lease }}
---
{{- /* A ClusterRole could not keep these to the hub's namespace. */}}
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: hubward-viewer
  {{- include "hubward.metadata" . | nindent 2 }}
rules:
  - apiGroups: [apps]
    resources: [controllerrevisions]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [deployments]
    resourceNames: [hubward-hub]
    verbs: [get]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [hubward-hub]
    verbs: [get]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [list]
