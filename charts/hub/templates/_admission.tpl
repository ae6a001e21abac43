{{/*
ValidatingAdmissionPolicies. Their CEL is limited to what Kubernetes 1.30 has.
*/}}

{{/* Puts a policy in force. Takes a list: the root, and the policy's name. */}}
{{- define "hubward.enforce" -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ index . 1 }}
  labels:
    {{- include "hubward.labels" (index . 0) | nindent 4 }}
spec:
  policyName: {{ index . 1 }}
  validationActions: [Deny]
{{- end }}

{{/*
Refuses label selectors that Kubernetes cannot parse. A CRD's own rules cannot:
a LabelSelector has no bounds, so their estimated cost would be too high.
Takes a dict: root, group, resources, the fields that hold a selector, and an optional name. A
field may be in each item of one list, as in a[].b. In a template, a key or a
value may hold a placeholder.
*/}}
{{- define "hubward.selectorPolicy" -}}
{{- $name := .name | default (printf "%s-selectors" .root.Chart.Name) }}
{{- $word := "[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?" }}
{{- $host := "[a-z0-9]([-a-z0-9]*[a-z0-9])?" }}
{{- $plainKey := printf "(k.matches('^(%s([.]%s)*/)?%s$') && k.indexOf('/') <= 253)" $host $host $word }}
{{- $plainValue := printf "v.matches('^(%s)?$')" $word }}
{{- $wordRule := "at most 63 letters, digits, dashes, underscores and dots, with a letter or digit at each end" }}
{{- $notKey := printf "strings.quote(k) + ' is not a label key: after an optional prefix such as example.com/, it takes %s'" $wordRule }}
{{- $notValue := printf "strings.quote(v) + ' is not a label value: it takes %s'" $wordRule -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels:
    {{- include "hubward.labels" .root | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [{{ .group }}]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: {{ toJson .resources }}
  # An object from before this policy can still gain and lose its finalizers.
  matchConditions:
    - name: not-being-deleted
      expression: "!has(object.metadata.deletionTimestamp)"
    - name: spec-changes
      expression: oldObject == null || object.spec != oldObject.spec
  variables:
    {{- range $i, $field := .fields }}
    {{- $isKey := $plainKey }}
    {{- $isValue := $plainValue }}
    {{- if hasPrefix "spec.template." $field }}
    {{- $isKey = printf "(k.contains('${cluster.') || %s)" $plainKey }}
    {{- $isValue = printf "(v.contains('${cluster.') || %s)" $plainValue }}
    {{- end }}
    {{- $path := replace "." ".?" $field | splitList "[]" }}
    {{- $selectors := printf "[dyn(dyn(object).?%s.orValue({}))]" (first $path) }}
    {{- if rest $path }}
    {{- $selectors = printf "dyn(object).?%s.orValue([]).map(item, dyn(item%s.orValue({})))" (first $path) (last $path) }}
    {{- end }}
    # For each selector that has problems, the list of them.
    - name: problems{{ $i }}
      expression: >-
        {{ $selectors }}.map(s,
        s.?matchLabels.orValue({}).filter(k, !{{ $isKey }})
        .map(k, 'matchLabels: ' + {{ $notKey }})
        + s.?matchLabels.orValue({}).map(k, s.matchLabels[k]).filter(v, !{{ $isValue }})
        .map(v, 'matchLabels: ' + {{ $notValue }})
        + s.?matchExpressions.orValue([]).map(t, t.key).filter(k, !{{ $isKey }})
        .map(k, 'matchExpressions: ' + {{ $notKey }})
        + s.?matchExpressions.orValue([]).filter(t, !(t.operator in ['In', 'NotIn', 'Exists', 'DoesNotExist']))
        .map(t, 'matchExpressions: the operator ' + strings.quote(t.operator) + ' for ' + strings.quote(t.key) + ' must be In, NotIn, Exists or DoesNotExist')
        + s.?matchExpressions.orValue([]).filter(t, t.operator in ['In', 'NotIn'] && size(t.?values.orValue([])) == 0)
        .map(t, 'matchExpressions: the operator ' + strings.quote(t.operator) + ' for ' + strings.quote(t.key) + ' needs values')
        + s.?matchExpressions.orValue([]).filter(t, t.operator in ['Exists', 'DoesNotExist'] && size(t.?values.orValue([])) > 0)
        .map(t, 'matchExpressions: the operator ' + strings.quote(t.operator) + ' for ' + strings.quote(t.key) + ' takes no values')
        + s.?matchExpressions.orValue([]).map(t, t.?values.orValue([]).filter(v, !{{ $isValue }})).filter(bad, size(bad) > 0).map(bad, bad[0])
        .map(v, 'matchExpressions: ' + {{ $notValue }})
        ).filter(problems, size(problems) > 0)
    {{- end }}
  validations:
    {{- range $i, $field := .fields }}
    - expression: size(variables.problems{{ $i }}) == 0
      messageExpression: "'{{ $field }}.' + variables.problems{{ $i }}[0][0]"
      message: {{ $field }} has a key, operator or value that is far too long
    {{- end }}
---
{{ include "hubward.enforce" (list .root $name) }}
{{- end }}

{{/*
As hubward.selectorPolicy, for the selectors in a RecommendationRule's spec.
Takes a dict: root, group, resource, and the field that holds the spec.
*/}}
{{- define "hubward.ruleSelectorPolicy" -}}
{{- $name := printf "%s-rule-selectors" .root.Chart.Name }}
{{- $word := "[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?" }}
{{- $placeholder := ternary "|[$][{]cluster[.]" "" (eq .field "spec.template") }}
{{- $key := printf "'^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?%s$%s'" $word $placeholder }}
{{- $value := printf "'^(%s)?$%s'" $word $placeholder -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels:
    {{- include "hubward.labels" .root | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [{{ .group }}]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [{{ .resource }}]
  matchConditions:
    - name: spec-changes
      expression: oldObject == null || object.spec != oldObject.spec
  validations:
    {{- $spec := printf "dyn(object).%s" .field }}
    {{- range $field, $holders := dict "resourceSelectors" (printf "%s.resourceSelectors" $spec) "namespaceSelector" (printf "[%s.?namespaceSelector.orValue({})]" $spec) }}
    - expression: >-
        {{ $holders }}.all(h, h.?labelSelector.?matchLabels.orValue({}).all(k,
        k.matches({{ $key }}) && h.labelSelector.matchLabels[k].matches({{ $value }})))
      message: "{{ $.field }}.{{ $field }}: labelSelector.matchLabels has a key or value that no label can have"
    - expression: >-
        {{ $holders }}.all(h, h.?labelSelector.?matchExpressions.orValue([]).all(t,
        t.key.matches({{ $key }}) && t.?values.orValue([]).all(v, v.matches({{ $value }}))
        && t.operator in (size(t.?values.orValue([])) > 0 ? ['In', 'NotIn'] : ['Exists', 'DoesNotExist'])))
      message: "{{ $.field }}.{{ $field }}: each of labelSelector.matchExpressions needs a label's key, and In or NotIn with label values, or Exists or DoesNotExist with none"
    {{- end }}
---
{{ include "hubward.enforce" (list .root $name) }}
{{- end }}

{{/*
Checks a bundle's inline objects, which have no schema, and keeps Secrets' content
out of specs and revisions. Takes a dict: root, group, resources, the field that
messages name, and specs, which is CEL for the list of specs and patches of specs.
*/}}
{{- define "hubward.bundlePolicy" -}}
{{- $name := printf "%s-bundles" .root.Chart.Name -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels:
    {{- include "hubward.labels" .root | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [{{ .group }}]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: {{ toJson .resources }}
  matchConditions:
    - name: spec-changes
      expression: oldObject == null || object.spec != oldObject.spec
  variables:
    - name: specs
      expression: {{ .specs | quote }}
    # A patch of a spec may set a list to null.
    {{- range $list := list "manifests" "patches" }}
    - name: {{ $list }}
      expression: variables.specs.filter(s, has(s.{{ $list }}) && type(s.{{ $list }}) == list).map(s, s.{{ $list }})
    {{- end }}
    - name: secrets
      expression: >-
        variables.manifests.map(all, all.filter(m, m.?kind.orValue('') == 'Secret' &&
        ((has(m.data) && type(m.data) == map && size(m.data) > 0) || (has(m.stringData) && type(m.stringData) == map && size(m.stringData) > 0))))
        .filter(found, size(found) > 0)
  validations:
    - expression: >-
        variables.manifests.all(all, all.all(m, has(m.apiVersion) && has(m.kind) && has(m.metadata) && has(m.metadata.name) && !has(m.items)))
      message: "{{ .field }}.manifests: each item must be one object, with an apiVersion, a kind and a metadata.name"
    - expression: size(variables.secrets) == 0
      messageExpression: >-
        '{{ .field }}.manifests: the Secret ' + string(variables.secrets[0][0].metadata.name) + ' has data, which anybody who reads this could see; ' +
        'create it as a Secret of its own and name it in {{ .field }}.secrets, as hubward bundle create does'
      message: "{{ .field }}.manifests: a Secret may have no data; name it in {{ .field }}.secrets"
    - expression: >-
        variables.patches.all(all, all.all(p, !has(p.patch) || !p.patch.matches('(^|[^a-zA-Z])(data|stringData)\\W?[:/]') ||
        (p.?target.?kind.orValue('') != 'Secret' && !p.patch.matches('(^|\\n|^[{] *)\\W?kind\\W*Secret\\b'))))
      message: "{{ .field }}.patches: a patch may not hold a Secret's data; use {{ .field }}.secrets, or chart.valuesFrom"
---
{{ include "hubward.enforce" (list .root $name) }}
{{- end }}

{{/*
Refuses to take a field out of the spec of one of the chart's CRDs, since every object
would lose it. `helm rollback` applies the manifest and the hooks of the older release,
so only something that is already in the cluster can stop it. Helm applies the rest of
that release, and deletes nothing after an error, so this policy outlasts a rollback to
a release that lacks it.
Takes a dict: root, group, and the kinds that are exempt.
*/}}
{{- define "hubward.crdPolicy" -}}
{{- $name := printf "%s-crds" .root.Chart.Name }}
{{- /* CEL has no recursion, so one step is repeated for each level of fields. */}}
{{- $levels := 12 -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels:
    {{- include "hubward.labels" .root | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [apiextensions.k8s.io]
        apiVersions: [v1]
        operations: [UPDATE]
        resources: [customresourcedefinitions]
  matchConditions:
    - name: ours
      expression: {{ printf "object.spec.group == '%s' && !(object.spec.names.kind in %s)" .group (toJson .exempt) | quote }}
  validations:
    # In each step, s is a pair of schemas: s[0] is the cluster's, and s[1] would replace it.
    # The fields of a list or a map are those of its items.
    - expression: >-
        dyn(oldObject).spec.versions.all(old, dyn(object).spec.versions.filter(v, v.name == old.name).all(new,
        [[old, new].map(v, v.schema.openAPIV3Schema.?properties.?spec.orValue({}))].all(s,
        {{- range until $levels }}
        s[0].?properties.orValue({}).all(field, field in s[1].?properties.orValue({}) &&
        [s.map(x, x.properties[field]).map(x, x.?items.orValue(x.?additionalProperties.orValue(x)))].all(s,
        {{- end }}
        true{{ repeat $levels "))" }})))
      reason: Forbidden
      message: >-
        this CRD is kept, since its objects would lose fields. Helm still applies the rest of the release.
        To drop the fields, delete the ValidatingAdmissionPolicyBinding {{ $name }} and try again
---
{{ include "hubward.enforce" (list .root $name) }}
{{- end }}
