{{ include "hubward.selectorPolicy" (dict
  "root" .
  "group" "hub.hubward.dev"
  "resources" (include "hubward.policies" . | fromJsonArray)
  "fields" (list "spec.placement.clusterSelector" "spec.template.nodeSelector" "spec.overrides[].clusterSelector" "spec.rollout.stages[].clusterSelector" "spec.placement.pick.prefer[].clusterSelector")
) }}
---
{{ include "hubward.selectorPolicy" (dict
  "root" .
  "name" "hubward-hub-cluster-selectors"
  "group" "hub.hubward.dev"
  "resources" (list "maintenancewindows" "clustergrants")
  "fields" (list "spec.clusterSelector")
) }}
