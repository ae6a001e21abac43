{{ include "hubward.crdPolicy" (dict "root" . "group" "hub.hubward.dev" "exempt" list) }}
