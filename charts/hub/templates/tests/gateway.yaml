{{ include "hubward.test" (dict "root" . "service" "hubward-gateway" "port" .Values.gateway.service.port "tolerations" .Values.tolerations) }}
