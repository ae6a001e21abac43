{{ include "hubward.selectorPolicy" (dict
  "root" .
  "group" "hub.hubward.dev"
  "resources" (list "registrypolicies" "tuningpolicies")
  "fields" (list "spec.placement.clusterSelector" "spec.template.nodeSelector")
) }}
