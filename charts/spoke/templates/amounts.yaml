{{- $lists := list "spec.request" "spec.limit" "spec.partition.min" "spec.partition.step" "spec.selector.piece" }}
{{- $isName := "(k in ['cpu', 'memory', 'pods', 'ephemeral-storage'] || k.matches('^hugepages-[0-9]+[A-Za-z]*$') || k.matches('^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))" }}
{{- $notName := "is not a resource: use cpu, memory, pods, ephemeral-storage, hugepages-SIZE, or a name such as example.com/gpu" }}
{{- $amount := "'^[+]?([0-9]{1,19}([.][0-9]{0,9})?|[.][0-9]{1,9})([KMGTP]i|[mkMGTP]|[eE][+]?[0-9]{1,2})?$'" -}}
# Refuses mistakes in the amounts of discovery. A CRD's own rules cannot: a quantity
# has no bound on its length, so their estimated cost would be too high.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: hubward-spoke-amounts
  labels:
    {{- include "hubward.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [spoke.hubward.dev]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [discoveries, flavors, reservations, solvers]
  matchConditions:
    - name: spec-changes
      expression: oldObject == null || object.spec != oldObject.spec
  variables:
    {{- range $i, $field := $lists }}
    - name: list{{ $i }}
      expression: dyn(object).?{{ replace "." ".?" $field }}.orValue({})
    - name: problems{{ $i }}
      expression: >-
        variables.list{{ $i }}.filter(k, !{{ $isName }}).map(k, ': ' + strings.quote(k) + ' {{ $notName }}')
        + variables.list{{ $i }}.filter(k, !string(variables.list{{ $i }}[k]).matches({{ $amount }}))
        .map(k, '.' + k + ' must be a quantity of zero or more, such as 2, 500m or 4Gi')
        + variables.list{{ $i }}.filter(k, k != 'cpu' && string(variables.list{{ $i }}[k]).endsWith('m'))
        .map(k, '.' + k + ' is in thousandths; for mebibytes write Mi')
    {{- end }}
    - name: ranges
      expression: dyn(object).?spec.?selector.?resources.orValue({})
    - name: malformed
      expression: >-
        variables.ranges.filter(k, !{{ $isName }}).map(k, ': ' + strings.quote(k) + ' {{ $notName }}')
        + variables.ranges.filter(k, !variables.ranges[k].all(end, string(variables.ranges[k][end]).matches({{ $amount }})))
        .map(k, '.' + k + ' takes quantities of zero or more, such as 2, 500m or 4Gi')
    - name: inverted
      expression: >-
        size(variables.malformed) > 0 ? [] : variables.ranges.filter(k, has(variables.ranges[k].min) && has(variables.ranges[k].max) &&
        quantity(string(variables.ranges[k].min)).isGreaterThan(quantity(string(variables.ranges[k].max))))
    - name: buys
      expression: request.kind.kind == 'Reservation' || dyn(object).?spec.?purchase.orValue(false)
  validations:
    {{- range $i, $field := $lists }}
    - expression: size(variables.problems{{ $i }}) == 0
      messageExpression: "'{{ $field }}' + variables.problems{{ $i }}[0]"
    {{- end }}
    - expression: size(variables.malformed) == 0
      messageExpression: "'spec.selector.resources' + variables.malformed[0]"
    - expression: size(variables.inverted) == 0
      messageExpression: "'spec.selector.resources.' + variables.inverted[0] + ': min is more than max'"
    - expression: >-
        !variables.buys || size(variables.problems0) > 0 ||
        ['cpu', 'memory'].all(k, k in variables.list0 && quantity(string(variables.list0[k])).isGreaterThan(quantity('0')))
      message: 'spec.request needs both cpu and memory, such as {cpu: "2", memory: 4Gi}'
---
{{ include "hubward.enforce" (list . "hubward-spoke-amounts") }}
