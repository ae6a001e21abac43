{{- /* Only a real cluster lists kinds, so `helm template` and `helm lint` pass. */}}
{{- if and (.Capabilities.APIVersions.Has "v1/Secret") (not (.Capabilities.APIVersions.Has "cert-manager.io/v1")) }}
{{- fail "the hub needs cert-manager, and this cluster does not serve cert-manager.io/v1: install cert-manager with its CRDs first (https://cert-manager.io/docs/installation/)" }}
{{- end }}
{{- /* Named in issuerRef, the chart's own issuer would be deleted, and could sign nothing. */}}
{{- if and (include "hubward.previousIssuerRef" .) (eq .Values.issuerRef.name "hubward-ca") (eq .Values.issuerRef.kind "Issuer") }}
{{- fail "to go back to the chart's own CA, hubward-ca, leave issuerRef.name empty" }}
{{- end -}}
{{ include "hubward.servingCertificate" (list . "hubward-gateway" (include "hubward.issuerRef" . | fromYaml)) }}
{{- if or (not .Values.issuerRef.name) (eq ((.Values.previousIssuerRef).name | default "") "hubward-ca") }}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: hubward-self-signed
  {{- include "hubward.metadata" . | nindent 2 }}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: hubward-ca
  {{- include "hubward.metadata" . | nindent 2 }}
  annotations:
    # With --enable-certificate-owner-ref, cert-manager lets the CA's key go with this.
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  isCA: true
  commonName: Hubward CA
  secretName: hubward-ca
  duration: 87600h
  privateKey:
    algorithm: ECDSA
    size: 256
    # Every spoke pins this CA, so a new key would lock the fleet out.
    rotationPolicy: Never
  issuerRef:
    name: hubward-self-signed
    kind: Issuer
    group: cert-manager.io
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: hubward-ca
  {{- include "hubward.metadata" . | nindent 2 }}
spec:
  ca:
    secretName: hubward-ca
{{- end }}
