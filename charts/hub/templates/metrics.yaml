apiVersion: v1
kind: Service
metadata:
  name: hubward-hub-metrics
  {{- include "hubward.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "hubward.selector" . | nindent 4 }}
  ports:
    - name: metrics
      port: 8080
      targetPort: metrics
