{{- $issuer := include "hubward.issuerRef" . | fromYaml -}}
{{- $replacingCA := include "hubward.previousIssuerRef" . -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: hubward-hub
  {{- include "hubward.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      {{- include "hubward.selector" . | nindent 6 }}
  template:
    metadata:
      {{- include "hubward.podMetadata" . | nindent 6 }}
    spec:
      {{- include "hubward.podSpec" . | nindent 6 }}
      {{- with .Values.tolerations }}
      tolerations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      containers:
        - name: hub
          {{- include "hubward.container" . | nindent 10 }}
          args:
            {{- include "hubward.args" . | nindent 12 }}
            - --gateway-bind-address=:8443
            - --peer-bind-address=:8444
            - --pod-ip=$(POD_IP)
            {{- if (.Values.access).enabled }}
            - --access-bind-address=:8445
            {{- end }}
            - --tls-dir=/etc/hubward/tls
            - --retained-tls-dir=/etc/hubward/retained-tls
            {{- if $replacingCA }}
            - --previous-tls-dir=/etc/hubward/previous-tls
            {{- end }}
            - {{ print "--issuer-name=" $issuer.name | quote }}
            - {{ print "--issuer-kind=" $issuer.kind | quote }}
            - {{ print "--issuer-group=" $issuer.group | quote }}
            - --client-certificate-duration={{ .Values.clientCertificateDuration }}
            {{- /* An upgrade with --reuse-values may have no brake. */}}
            {{- range $name, $value := .Values.brake }}
            - --brake-{{ $name }}={{ int $value }}
            {{- end }}
            - --default-grant={{ ne (toString .Values.defaultGrant) "false" }}
            {{- range dig "allowedPrefixes" list (.Values.sources | default dict) }}
            - {{ print "--allowed-source-prefix=" . | quote }}
            {{- end }}
          ports:
            {{- include "hubward.ports" . | nindent 12 }}
            - name: gateway
              containerPort: 8443
            - name: peer
              containerPort: 8444
            {{- if (.Values.access).enabled }}
            - name: access
              containerPort: 8445
            {{- end }}
          volumeMounts:
            - name: tls
              mountPath: /etc/hubward/tls
              readOnly: true
            - name: retained-tls
              mountPath: /etc/hubward/retained-tls
              readOnly: true
            {{- if $replacingCA }}
            - name: previous-tls
              mountPath: /etc/hubward/previous-tls
              readOnly: true
            {{- end }}
      volumes:
        - name: tls
          secret:
            secretName: hubward-gateway-tls
        # The hub makes it if its issuer is an intermediate CA.
        - name: retained-tls
          secret:
            secretName: hubward-gateway-retained
            optional: true
        {{- if $replacingCA }}
        - name: previous-tls
          secret:
            secretName: hubward-gateway-previous-tls
        {{- end }}
{{- if gt (int .Values.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: hubward-hub
  {{- include "hubward.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "hubward.selector" . | nindent 6 }}
{{- end }}
