apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ .Release.Name }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  selector:
    matchLabels: {app: {{ .Release.Name }}}
  template:
    metadata:
      labels: {app: {{ .Release.Name }}}
    spec:
      serviceAccountName: {{ .Release.Name }}
      containers:
        - name: shop
          image: hubward-demo-shell
          command: [sh, -c, 'test "$PORT" -gt 0 && exec sleep 8640000']
          env:
            - {name: PORT, value: {{ quote .Values.port }}}
