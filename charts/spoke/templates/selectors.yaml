{{ include "hubward.selectorPolicy" (dict
  "root" .
  "group" "spoke.hubward.dev"
  "resources" (concat (include "hubward.nodeConfigs" . | fromJsonArray) (list "flavors" "discoveries" "solvers"))
  "fields" (list "spec.nodeSelector" "spec.buyerSelector" "spec.selector.clusterSelector")
) }}
