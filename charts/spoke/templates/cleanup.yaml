{{- /* A cluster that another's spoke serves may have no place to run a pod. */}}
{{- if .Values.controller.enabled -}}
{{- $group := list "spoke.hubward.dev" -}}
{{ include "hubward.cleanup" (dict
  "root" .
  "tolerations" (include "hubward.tolerations" . | fromJsonArray)
  "rules" (list
    (dict "apiGroups" $group "resources" (list "allocations" "bundles" "clusterbundles" "functions" "reservations") "verbs" (list "get" "list" "patch"))
    (dict "apiGroups" (list "admissionregistration.k8s.io") "resources" (list "validatingadmissionpolicies" "validatingadmissionpolicybindings")
      "resourceNames" (list "hubward-lent-nodes" "hubward-lent-objects" "hubward-lent-pods") "verbs" (list "delete"))
    (dict "apiGroups" (list "") "resources" (list "namespaces") "verbs" (list "list")))
) }}
{{- end }}
