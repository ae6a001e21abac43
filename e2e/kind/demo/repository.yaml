# A chart repository inside the hub cluster, whose Service no other cluster can reach.
apiVersion: v1
kind: Pod
metadata:
  name: demo-charts
  labels: {app: demo-charts}
spec:
  terminationGracePeriodSeconds: 0
  containers:
    - name: server
      image: hubward-demo/busybox:local
      command: [httpd, -f, -p, "8080", -h, /charts]
      readinessProbe:
        httpGet: {port: 8080, path: /index.yaml}
        periodSeconds: 2
      volumeMounts:
        - {name: charts, mountPath: /charts}
  volumes:
    - name: charts
      configMap: {name: demo-charts}
---
apiVersion: v1
kind: Service
metadata:
  name: demo-charts
spec:
  selector: {app: demo-charts}
  ports:
    - {port: 80, targetPort: 8080}
