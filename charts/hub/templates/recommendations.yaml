{{ include "hubward.ruleSelectorPolicy" (dict "root" . "group" "hub.hubward.dev" "resource" "recommendationpolicies" "field" "spec.template") }}
