{{ include "hubward.serviceAccount" . }}
