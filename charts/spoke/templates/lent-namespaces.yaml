{{- $lent := "{matchExpressions: [{key: hubward.dev/allocation, operator: Exists}]}" -}}
{{- /* Lent namespaces outlast the chart, and so must what confines them. The clean-up hook removes these if there is none. */ -}}
{{- $kept := dict "helm.sh/resource-policy" "keep" -}}
{{- define "hubward.enforceKept" -}}
{{- $binding := include "hubward.enforce" . | fromYaml }}
{{- $_ := set $binding.metadata "annotations" (index . 2) }}
{{- toYaml $binding }}
{{- end -}}
# What Pod Security and a quota leave open: which nodes and devices a buyer's pod
# gets, whom it may displace, and how long it may outlive its contract.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: hubward-lent-pods
  labels:
    {{- include "hubward.labels" . | nindent 4 }}
  annotations: {{ toJson $kept }}
spec:
  failurePolicy: Fail
  matchConstraints:
    namespaceSelector: {{ $lent }}
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [pods]
  matchConditions:
    - name: spec-or-finalizers-or-owners-change
      expression: >-
        oldObject == null || object.spec != oldObject.spec ||
        object.metadata.?ownerReferences.orValue([]).exists(o, !(o in oldObject.metadata.?ownerReferences.orValue([]))) ||
        object.metadata.?finalizers.orValue([]).exists(f, !(f in oldObject.metadata.?finalizers.orValue([])))
  variables:
    - name: marked
      expression: dyn(namespaceObject).metadata.?annotations[?'hubward.dev/required-nodes'].orValue('')
    - name: bought
      expression: >-
        ('cpu,memory,ephemeral-storage,' + dyn(namespaceObject).metadata.?annotations[?'hubward.dev/bought-resources'].orValue('')).split(',')
    - name: selector
      expression: object.spec.?nodeSelector.orValue({})
    - name: terms
      expression: object.spec.?affinity.?nodeAffinity.?requiredDuringSchedulingIgnoredDuringExecution.?nodeSelectorTerms.orValue([])
    # Each requirement is a list: the key, the operator and the values.
    - name: required
      expression: variables.marked.split('; ').filter(r, r != '').map(r, (r + ' ').split(' '))
    - name: unmet
      expression: >-
        variables.required.filter(r, !(
          (r[0] in variables.selector && (r[1] == 'Exists' ||
            (r[1] == 'In' && variables.selector[r[0]] in r[2].split(',')) ||
            (r[1] == 'NotIn' && !(variables.selector[r[0]] in r[2].split(','))))) ||
          (size(variables.terms) > 0 && variables.terms.all(t, t.?matchExpressions.orValue([]).exists(e,
            e.key == r[0] && e.operator == r[1] &&
            (r[1] != 'In' || e.?values.orValue([]).all(v, v in r[2].split(','))) &&
            (r[1] != 'NotIn' || r[2].split(',').all(v, v in e.?values.orValue([]))))))))
  validations:
    - expression: size(variables.unmet) == 0
      reason: Forbidden
      messageExpression: >-
        'only some nodes are lent: ask for them in spec.nodeSelector, or in each term of a required node affinity: ' + variables.marked
    # Any other resource than those three needs a limit. A pod may have limits of its own.
    - expression: >-
        (dyn(object).spec.containers + dyn(object).spec.?initContainers.orValue([]) + [dyn(object).spec])
        .all(c, c.?resources.?limits.orValue({}).all(name, name in variables.bought))
      reason: Forbidden
      message: a pod in a lent namespace may ask only for resources that were bought; see its ResourceQuota
    - expression: >-
        object.spec.?affinity.?podAntiAffinity.?requiredDuringSchedulingIgnoredDuringExecution.orValue([]).all(t,
          !has(t.namespaceSelector) && t.?namespaces.orValue([]).all(n, n == request.namespace))
      reason: Forbidden
      message: a required anti-affinity in a lent namespace may name no other namespace, whose pods it would keep off the node
    - expression: oldObject != null || object.spec.?nodeName.orValue('') == ''
      reason: Forbidden
      message: a pod in a lent namespace may not set spec.nodeName
    # GKE sets the second on every pod, under its autoscaling profile of that name.
    - expression: >-
        object.spec.?schedulerName.orValue('default-scheduler') in
        {{ dig "schedulerNames" list (.Values.discovery | default dict) | default list | concat (list "default-scheduler" "gke.io/optimize-utilization-scheduler") | toJson }}
      reason: Forbidden
      message: a pod in a lent namespace may not set spec.schedulerName, unless the provider lists it in discovery.schedulerNames
    # Admission plugins add those that are allowed, the last kind for a pod that asks for a GPU.
    - expression: >-
        object.spec.?tolerations.orValue([]).all(t,
          (t.?key.orValue('') in ['node.kubernetes.io/not-ready', 'node.kubernetes.io/unreachable'] && t.?effect.orValue('') == 'NoExecute') ||
          t.?key.orValue('') == 'node.kubernetes.io/memory-pressure' ||
          object.spec.containers.exists(c, t.?key.orValue('').contains('/') && t.key in c.?resources.?limits.orValue({}) &&
            quantity(string(dyn(c.resources.limits[t.key]))).isGreaterThan(quantity('0'))))
      reason: Forbidden
      message: only untainted nodes are lent, so a pod may not set spec.tolerations
    - expression: >-
        object.spec.?priority.orValue(0) <= 0 ||
        object.spec.?priorityClassName.orValue('') in {{ dig "priorityClassNames" list (.Values.discovery | default dict) | default list | toJson }}
      reason: Forbidden
      message: a pod in a lent namespace may not have a priority above zero, unless the provider lists its class in discovery.priorityClassNames
    # A runtime such as NVIDIA's gives a container every device that its environment names.
    - expression: >-
        !has(object.spec.runtimeClassName) ||
        object.spec.runtimeClassName in {{ dig "runtimeClassNames" list (.Values.discovery | default dict) | default list | toJson }}
      reason: Forbidden
      message: a pod in a lent namespace may not set spec.runtimeClassName, unless the provider lists it in discovery.runtimeClassNames
    - expression: object.spec.?terminationGracePeriodSeconds.orValue(0) <= 600
      reason: Forbidden
      message: a pod in a lent namespace must stop within 600 seconds; lower spec.terminationGracePeriodSeconds
    - expression: object.metadata.?finalizers.orValue([]).all(f, f in ['batch.kubernetes.io/job-tracking', 'foregroundDeletion', 'orphan'])
      reason: Forbidden
      message: a pod in a lent namespace may have no finalizer, since that would keep the namespace from going
    # The Job controller leaves its finalizer on a pod that another kind controls.
    - expression: >-
        !('batch.kubernetes.io/job-tracking' in object.metadata.?finalizers.orValue([])) ||
        dyn(object).metadata.?ownerReferences.orValue([]).all(o, o.apiVersion == 'batch/v1' && o.kind == 'Job')
      reason: Forbidden
      message: in a lent namespace only a Job's pod may have the Job's finalizer, since that would keep the namespace from going
---
{{ include "hubward.enforceKept" (list . "hubward-lent-pods" $kept) }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: hubward-lent-objects
  labels:
    {{- include "hubward.labels" . | nindent 4 }}
  annotations: {{ toJson $kept }}
spec:
  failurePolicy: Fail
  matchConstraints:
    namespaceSelector: {{ $lent }}
    resourceRules:
      - apiGroups: ["", apps, autoscaling, batch]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: ["*"]
        scope: Namespaced
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [DELETE]
        resources: [pods]
  matchConditions:
    - name: from-the-buyer
      expression: >-
        request.userInfo.username == 'system:serviceaccount:' + request.namespace + ':hubward-buyer' ||
        request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:bundles-' + request.namespace
  variables:
    - name: before
      expression: "oldObject == null ? {} : dyn(oldObject).metadata.?labels.orValue({})"
    - name: after
      expression: "object == null ? {} : dyn(object).metadata.?labels.orValue({})"
  validations:
    # The deletion of the namespace would not shorten it.
    - expression: request.operation != 'DELETE' || dyn(request).options.?gracePeriodSeconds.orValue(0) <= 600
      reason: Forbidden
      message: a pod in a lent namespace must stop within 600 seconds; lower --grace-period
    # The spoke keeps all of an object with one of these in its memory.
    - expression: >-
        variables.after.all(k, !(k == 'hubward.dev/delivered' || (k == 'app.kubernetes.io/managed-by' && variables.after[k] == 'hubward')) ||
          (k in variables.before && variables.before[k] == variables.after[k]))
      reason: Forbidden
      message: a buyer may not label an object as Hubward's; remove hubward.dev/delivered and app.kubernetes.io/managed-by=hubward
    - expression: object == null || object.metadata.?finalizers.orValue([]).all(f, oldObject != null && f in oldObject.metadata.?finalizers.orValue([]))
      reason: Forbidden
      message: a buyer may add no finalizer, since that would keep the namespace from going
    # No controller would take the finalizer off the pods of such a Job.
    - expression: >-
        object == null || [dyn(object).?spec.?managedBy.orValue(''), dyn(object).?spec.?jobTemplate.?spec.?managedBy.orValue('')]
        .all(name, name in ['', 'kubernetes.io/job-controller'])
      reason: Forbidden
      message: a Job in a lent namespace may not set spec.managedBy, since its pods would keep the namespace from going
    - expression: request.kind.kind != 'Service' || size(dyn(object).?spec.?externalIPs.orValue([])) == 0
      reason: Forbidden
      message: a Service in a lent namespace may not set spec.externalIPs, which would capture the provider's traffic
---
{{ include "hubward.enforceKept" (list . "hubward-lent-objects" $kept) }}
---
# A node with GPUs may join those that a contract's node selector matches.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: hubward-lent-nodes
  labels:
    {{- include "hubward.labels" . | nindent 4 }}
  annotations: {{ toJson $kept }}
spec:
  failurePolicy: Fail
  matchConstraints:
    namespaceSelector: {{ $lent }}
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE]
        resources: [bindings, pods/binding]
  validations:
    - expression: >-
        !(object.target.name in dyn(namespaceObject).metadata.?annotations[?'hubward.dev/closed-nodes'].orValue('').split(','))
      reason: Forbidden
      message: this node has GPUs that are not lent; rule it out in the pod's node affinity
---
{{ include "hubward.enforceKept" (list . "hubward-lent-nodes" $kept) }}
---
# The garbage collector would delete the namespace at once, whatever notice its buyer is owed.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: hubward-allocation-notice
  labels:
    {{- include "hubward.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [spoke.hubward.dev]
        apiVersions: ["*"]
        operations: [DELETE]
        resources: [allocations]
  validations:
    - expression: >-
        dyn(request).?options.?propagationPolicy.orValue('') != 'Foreground' ||
        dyn(oldObject).?status.?phase.orValue('') != 'Active' || !has(dyn(oldObject).status.notice) ||
        dyn(oldObject).metadata.?annotations[?'hubward.dev/force-end'].orValue('') == 'true'
      reason: Forbidden
      message: a foreground deletion would give the buyer no notice; leave out --cascade, or annotate the Allocation with hubward.dev/force-end=true
---
{{ include "hubward.enforce" (list . "hubward-allocation-notice") }}
---
# The spoke nominates a node for a buyer's pod, or a placeholder, before it lets go of room there.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: hubward-spoke-nominations
  labels:
    {{- include "hubward.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [UPDATE]
        resources: [pods/status]
  matchConditions:
    - name: from-the-spoke
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:hubward-spoke'
  validations:
    - expression: >-
        oldObject.spec.?nodeName.orValue('') == '' && (request.namespace == '{{ .Release.Namespace }}' ||
        'hubward.dev/allocation' in dyn(namespaceObject).metadata.?labels.orValue({}))
      reason: Forbidden
      message: the spoke may write the status only of a pod that waits for a node, in its own namespace or one that it lends
---
{{ include "hubward.enforce" (list . "hubward-spoke-nominations") }}
---
# RBAC cannot name namespaces that do not exist yet. This keeps what the spoke needs
# for lending them out of all others.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: hubward-spoke-lending
  labels:
    {{- include "hubward.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: ["", networking.k8s.io, rbac.authorization.k8s.io]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE, DELETE]
        resources: [limitranges, namespaces, networkpolicies, resourcequotas, rolebindings, serviceaccounts]
  matchConditions:
    - name: from-the-spoke
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:hubward-spoke'
    # hubward-spoke-agent-namespace covers these.
    - name: not-the-agents
      expression: "!has(request.name) || request.name != 'hubward-node'"
    # hubward-spoke-bundle-bindings covers these.
    - name: not-for-bundles
      expression: "!has(request.name) || request.name != 'hubward-bundles' || request.resource.resource != 'rolebindings'"
    # A policy's createNamespace makes any other.
    - name: not-a-new-namespace
      expression: request.resource.resource != 'namespaces' || request.operation != 'CREATE'
  variables:
    - name: meta
      expression: "request.resource.resource == 'namespaces' ? dyn(oldObject).metadata : dyn(namespaceObject).metadata"
  validations:
    - expression: >-
        variables.meta.name == 'hubward-node' ||
        variables.meta.name == 'hubward-' + variables.meta.?labels[?'hubward.dev/allocation'].orValue('') ||
        (request.resource.resource == 'namespaces' &&
          variables.meta.?ownerReferences.orValue([]).exists(o, o.kind == 'Allocation' && variables.meta.name == 'hubward-' + o.name))
      reason: Forbidden
      message: the spoke may write this only for a namespace that it lends, or for hubward-node
---
{{ include "hubward.enforce" (list . "hubward-spoke-lending") }}
