{{- $prefixes := list }}
{{- range dig "allowedPrefixes" list (.Values.sources | default dict) }}
{{- $prefixes = append $prefixes (trimSuffix "/" . | lower) }}
{{- end -}}
{{ include "hubward.bundlePolicy" (dict
  "root" .
  "group" "hub.hubward.dev"
  "resources" (list "bundlepolicies" "clusterbundlepolicies")
  "field" "spec.template"
  "specs" "[dyn(dyn(object).spec.template)] + dyn(object).spec.?overrides.orValue([]).map(o, dyn(o.patch))"
) }}
---
{{- /* The hub checks every request that it makes, also for overrides and redirects. This gives the usual case its answer at once. */}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: hubward-hub-sources
  labels:
    {{- include "hubward.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [hub.hubward.dev]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [bundlepolicies]
  matchConditions:
    - name: has-a-source
      expression: has(object.spec.template.chart) || has(object.spec.template.artifact)
    - name: template-changes
      expression: oldObject == null || object.spec.template != oldObject.spec.template
  variables:
    - name: address
      expression: >-
        has(object.spec.template.chart) ? object.spec.template.chart.repository + '/' + object.spec.template.chart.name : object.spec.template.artifact.url
    - name: prefixes
      expression: {{ printf "dyn(%s)" (toJson $prefixes) | quote }}
  validations:
    - expression: variables.prefixes.exists(p, variables.address.lowerAscii().startsWith(p))
      reason: Forbidden
      messageExpression: >-
        'spec.template: a BundlePolicy may not name ' + variables.address + ', which is not under sources.allowedPrefixes in the chart of the hub; ask its administrator to add it'
---
{{ include "hubward.enforce" (list . "hubward-hub-sources") }}
