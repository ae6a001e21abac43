{{- /* The spoke derives a NodeState's spec, so it has no field that a user has set. */ -}}
{{ include "hubward.crdPolicy" (dict "root" . "group" "spoke.hubward.dev" "exempt" (list "NodeState")) }}
