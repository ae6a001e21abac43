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
  # Headless and at once, since the broker calls itself by this name as it starts.
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app: pulsar}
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
          command: [bin/pulsar, standalone, --no-functions-worker, --no-stream-storage, --advertised-address, pulsar.demo-pulsar.svc.cluster.local]
          env:
            - {name: PULSAR_MEM, value: -Xmx512m -XX:MaxDirectMemorySize=512m}
            - {name: PULSAR_GC, value: -XX:+UseSerialGC}
            - {name: JAVA_TOOL_OPTIONS, value: -XX:TieredStopAtLevel=1}
          readinessProbe:
            httpGet: {path: /admin/v2/namespaces/public/default, port: 8080}
            timeoutSeconds: 5
