{{ include "hubward.selectorPolicy" (dict
  "root" .
  "group" "spoke.hubward.dev"
  "resources" (list "registryconfigs" "tunings")
  "fields" (list "spec.nodeSelector")
) }}
