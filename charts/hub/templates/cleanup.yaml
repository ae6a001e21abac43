{{- $held := append (include "hubward.policies" . | fromJsonArray) "contracts" -}}
{{ include "hubward.cleanup" (dict
  "root" .
  "tolerations" .Values.tolerations
  "rules" (list (dict "apiGroups" (list "hub.hubward.dev") "resources" $held "verbs" (list "get" "list" "patch")))
) }}
