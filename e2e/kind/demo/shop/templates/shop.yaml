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
      terminationGracePeriodSeconds: 1
      containers:
        - name: shop
          image: hubward-demo/busybox:local
          command:
            - sh
            - -ec
            - |
              test "$PORT" -gt 0
              mkdir /www && echo "$GREETING" >/www/index.html
              echo "Listening on port $PORT"
              exec httpd -f -p "$PORT" -h /www
          env:
            - {name: PORT, value: {{ quote .Values.port }}}
            - {name: GREETING, value: {{ quote .Values.greeting }}}
          readinessProbe:
            httpGet: {port: 8080}
            periodSeconds: 2
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
spec:
  selector: {app: {{ .Release.Name }}}
  ports:
    - {port: 80, targetPort: 8080}
