{{- /* A cluster that another's spoke serves may have no place to run a pod. */}}
{{- if .Values.controller.enabled -}}
{{- $group := list "spoke.hubward.dev" -}}
{{ include "hubward.cleanup" (dict
  "root" .
  "tolerations" (include "hubward.tolerations" . | fromJsonArray)
  "rules" (list
    (dict "apiGroups" $group "resources" (list "bundles" "clusterbundles" "functions" "reservations") "verbs" (list "get" "list" "patch"))
    (dict "apiGroups" $group "resources" (list "allocations") "verbs" (list "get" "list" "patch" "delete")))
) }}
{{- end }}
