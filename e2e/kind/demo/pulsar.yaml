# A standalone broker, which keeps nothing across a restart.
apiVersion: v1
kind: Namespace
metadata:
  name: demo-pulsar
---
apiVersion: v1
kind: Service
metadata: {name: pulsar, namespace: demo-pulsar}
spec:
  selector: {app: pulsar}
  ports: [{name: broker, port: 6650}, {name: web, port: 8080}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: pulsar, namespace: demo-pulsar}
spec:
  selector:
    matchLabels: {app: pulsar}
  template:
    metadata:
      labels: {app: pulsar}
    spec:
      terminationGracePeriodSeconds: 0
      enableServiceLinks: false
      containers:
        - name: broker
          image: hubward-demo/pulsar:local
          command: [bin/pulsar, standalone, --no-functions-worker, --no-stream-storage, --advertised-address, $(POD_IP)]
          env:
            - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
            - {name: PULSAR_MEM, value: -Xmx512m -XX:MaxDirectMemorySize=512m}
            - {name: PULSAR_GC, value: -XX:+UseSerialGC}
            - {name: JAVA_TOOL_OPTIONS, value: -XX:TieredStopAtLevel=1}
          readinessProbe:
            httpGet: {path: /admin/v2/namespaces/public/default, port: 8080}
            timeoutSeconds: 5
