{{- /* For the spokes that have yet to learn of the new CA. */}}
{{- with include "hubward.previousIssuerRef" . | fromYaml }}
{{- include "hubward.servingCertificate" (list $ "hubward-gateway-previous" .) }}
{{- end }}
