{{ include "hubward.selectorPolicy" (dict
  "root" .
  "group" "hub.hubward.dev"
  "resources" (list "registrypolicies" "tuningpolicies" "functionpolicies" "recommendationpolicies")
  "fields" (list "spec.placement.clusterSelector" "spec.template.nodeSelector")
) }}
