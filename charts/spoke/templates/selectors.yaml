{{ include "hubward.selectorPolicy" (dict
  "root" .
  "group" "spoke.hubward.dev"
  "resources" (list "registryconfigs" "tunings" "flavors" "discoveries" "solvers")
  "fields" (list "spec.nodeSelector" "spec.buyerSelector" "spec.selector.clusterSelector")
) }}
