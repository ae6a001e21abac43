{{- /* Under cert-manager's approver-policy, no request is signed unless a policy allows it and its requester may use that. */}}
{{- /* An upgrade with --reuse-values may lack these values. */}}
{{- $values := .Values.approverPolicy | default dict }}
{{- if and (dig "create" true $values) (.Capabilities.APIVersions.Has "policy.cert-manager.io/v1alpha1") }}
{{- $issuer := include "hubward.issuerRef" . | fromYaml }}
{{- $gateway := include "hubward.servingCertificate" (list . "hubward-gateway" $issuer) | fromYaml }}
{{- $serving := dict "usages" $gateway.spec.usages }}
{{- range $field, $names := pick $gateway.spec "dnsNames" "ipAddresses" }}
{{- $_ := set $serving $field (dict "values" $names) }}
{{- end }}
{{- /* approver-policy compares the canonical text of an IPv6 address, which a template cannot work out. */}}
{{- range $gateway.spec.ipAddresses }}
{{- if contains ":" . }}
{{- $_ := set $serving.ipAddresses "values" (append $serving.ipAddresses.values "*:*" | uniq) }}
{{- end }}
{{- end }}

{{- /* The hub asks for the spokes' certificates, and cert-manager's controller for the others. */}}
{{- $ofHub := dict "hubward-spokes" (list $issuer (dict "commonName" (dict "value" "*" "required" true) "usages" (list "digital signature" "client auth"))) }}
{{- $ofCertManager := dict "hubward-gateway" (list $issuer $serving) }}
{{- with include "hubward.previousIssuerRef" . | fromYaml }}
{{- $_ := set $ofCertManager "hubward-gateway-previous" (list . $serving) }}
{{- end }}
{{- $selfSigned := dict "name" "hubward-*self-signed" "kind" "Issuer" "group" "cert-manager.io" }}
{{- $_ := set $ofCertManager "hubward-ca" (list $selfSigned (dict "commonName" (dict "value" "Hubward CA*" "required" true) "isCA" true)) }}

{{- range $name, $policy := merge (dict) $ofHub $ofCertManager }}
---
apiVersion: policy.cert-manager.io/v1alpha1
kind: CertificateRequestPolicy
metadata:
  name: {{ $name }}
  labels:
    {{- include "hubward.labels" $ | nindent 4 }}
spec:
  selector:
    issuerRef: {{ first $policy | toJson }}
    namespace:
      matchNames: [{{ $.Release.Namespace | quote }}]
  allowed: {{ last $policy | toJson }}
{{- end }}

{{- $hub := dict "kind" "ServiceAccount" "name" .Chart.Name "namespace" .Release.Namespace }}
{{- $certManager := dict "kind" "ServiceAccount" "name" (dig "certManager" "serviceAccount" "cert-manager" $values) "namespace" (dig "certManager" "namespace" "cert-manager" $values) }}
{{- range $name, $grant := dict "hubward-hub-certificates" (list $hub $ofHub) "hubward-cert-manager" (list $certManager $ofCertManager) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  {{- include "hubward.metadata" $ | nindent 2 }}
rules:
  - apiGroups: [policy.cert-manager.io]
    resources: [certificaterequestpolicies]
    resourceNames: {{ last $grant | keys | sortAlpha | toJson }}
    verbs: [use]
---
{{- $binding := include "hubward.binding" (list $ "Role" $name) | fromYaml }}
{{ set $binding "subjects" (list (first $grant)) | toYaml }}
{{- end }}
{{- end }}
