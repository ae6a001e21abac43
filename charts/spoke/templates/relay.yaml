{{- if .Values.controller.enabled }}
# A bought kubeconfig names this as its proxy, if the provider has no address.
apiVersion: v1
kind: Service
metadata:
  name: hubward-relay
  {{- include "hubward.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "hubward.selector" . | nindent 4 }}
  ports:
    - name: relay
      port: 8082
      targetPort: relay
{{- end }}
