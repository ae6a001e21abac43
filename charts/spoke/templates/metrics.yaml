{{- if .Values.controller.enabled }}
apiVersion: v1
kind: Service
metadata:
  name: hubward-spoke-metrics
  {{- include "hubward.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "hubward.selector" . | nindent 4 }}
  ports:
    - name: metrics
      port: 8080
      targetPort: metrics
{{- end }}
