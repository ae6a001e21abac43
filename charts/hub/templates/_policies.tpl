{{/* The resources of the policy kinds, as JSON. */}}
{{- define "hubward.policies" -}}
["registrypolicies", "tuningpolicies", "functionpolicies", "recommendationpolicies"]
{{- end }}
