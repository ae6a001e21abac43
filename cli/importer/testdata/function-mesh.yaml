apiVersion: compute.functionmesh.io/v1alpha1
kind: Function
metadata:
  name: orders
  namespace: shop
  annotations: {compute.functionmesh.io/managed: "false"}
spec:
  className: com.example.Orders
  image: example.com/orders:2
  minReplicas: 2
  maxReplicas: 6
  MaxPendingAsyncRequests: 10
  negativeAckRedeliveryDelayMs: 5000
  cleanupSubscription: true
  runtimeFlags: -Xss1m
  logTopic: order-logs
  logTopicAgent: sidecar
  filebeatImage: example.com/filebeat:1
  input:
    topics: [orders]
    sourceSpecs:
      persistent://shop/eu/sealed:
        cryptoConfig:
          cryptoKeyReaderClassName: com.example.Keys
          cryptoSecrets:
            - {secretName: keys, secretKey: unused}
            - {secretName: keys, secretKey: private, asVolume: /keys}
  output: {topic: priced, typeClassName: java.lang.String}
  funcConfig:
    greeting: Hello from ${cluster.name}
    limits: {big: 9007199254740993, ratio: 0.5, none: null}
  secretsMap:
    token: {path: keys, key: token}
  pulsar:
    pulsarConfig: pulsar
    authConfig:
      genericAuth: {clientAuthenticationPlugin: com.example.Auth, clientAuthenticationParameters: "token:hush-inline"}
    tlsConfig: {enabled: true, certSecretName: ca}
  statefulConfig:
    pulsar:
      serviceUrl: bk://bookie:4181
      javaProvider: {className: com.example.Store, config: {password: hush-store}}
  java:
    jar: /pulsar/orders.jar
    javaOpts: ["-Da=1 -Db=2", "-Dpassword='hush option'"]
    log: {level: debug, format: json, rotatePolicy: TimedPolicyWithDaily}
  volumeMounts:
    - {name: cache, mountPath: /cache}
    - {name: shared, mountPath: /shared}
  volumeClaimTemplates:
    - metadata: {name: cache}
      spec: {accessModes: [ReadWriteOnce], volumeMode: Filesystem, storageClassName: fast, resources: {requests: {storage: 1Gi}}}
  persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}
  pod:
    serviceAccountName: orders
    annotations: {sidecar.istio.io/inject: "false"}
    builtinAutoscaler: [AverageUtilizationCPUPercent50]
    autoScalingBehavior: {scaleDown: {stabilizationWindowSeconds: 60}}
    env:
      - {name: REGION, value: own}
    volumes:
      - name: shared
        persistentVolumeClaim: {claimName: shared}
    sidecars:
      - name: proxy
        image: example.com/proxy:1
        securityContext: {runAsUser: 0}
        livenessProbe: {tcpSocket: {port: 8080}}
---
apiVersion: compute.functionmesh.io/v1alpha1
kind: Sink
metadata:
  name: orders
  namespace: shop
  annotations: {compute.functionmesh.io/need-cleanup: "false"}
spec:
  className: com.example.JdbcSink
  sinkType: jdbc
  cleanupSubscription: true
  input: {topics: [priced], typeClassName: "[B"}
  output: {topic: nowhere}
  sinkConfig: {password: hush-sink}
  pulsar: {pulsarConfig: pulsar}
  java: {jar: connectors/jdbc.nar}
  pod:
    builtinAutoscaler: [AverageUtilizationCPUPercent20]
---
apiVersion: compute.functionmesh.io/v1alpha1
kind: FunctionMesh
metadata: {name: stock, namespace: depot}
spec:
  sources:
    - name: scan
      className: com.example.Scanner
      output: {topic: scans, typeClassName: "[B"}
      sourceConfig: {folder: /in}
      batchSourceConfig: {discoveryTriggererClassName: com.example.Cron, discoveryTriggererConfig: {__CRON__: "0 * * * * *"}}
      pulsar: {pulsarConfig: pulsar}
      java: {jar: scan.nar, jarLocation: "source://public/default/scan@v1"}
  functions:
    - name: count
      className: count.Count
      input: {topics: [scans]}
      output: {}
      pulsar: {pulsarConfig: pulsar, authSecret: login}
      python: {py: count.py}
    - name: label
      input: {topics: [scans]}
      genericRuntime: {functionFile: label.js, language: nodejs}
---
apiVersion: compute.functionmesh.io/v1alpha1
kind: Function
metadata:
  name: stock-count
  namespace: depot
  ownerReferences:
    - {apiVersion: compute.functionmesh.io/v1alpha1, kind: FunctionMesh, name: stock, uid: "1"}
spec: {name: count}
---
apiVersion: compute.functionmesh.io/v1alpha1
kind: Function
metadata: {name: with-connector, namespace: shop}
spec:
  java: {jar: f.jar}
  sinkConfig: {sinkType: jdbc}
---
apiVersion: compute.functionmesh.io/v1alpha1
kind: BackendConfig
metadata: {name: global-backend-config, namespace: default}
spec:
  autoUpdate: true
  env: {REGION: global, TIER: global}
  pod:
    labels: {billing: streams}
    liveness: {periodSeconds: 30}
    volumes: [{name: unread}]
---
apiVersion: compute.functionmesh.io/v1alpha1
kind: BackendConfig
metadata: {name: backend-config, namespace: shop}
spec:
  env: {TIER: shop}
  pod:
    liveness: {periodSeconds: 10}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: pulsar}
data: {brokerServiceURL: "pulsar://broker:6650"}
---
apiVersion: v1
kind: Secret
metadata: {name: keys, namespace: shop}
stringData: {token: hush-secret, private: hush-key}
---
apiVersion: v1
kind: Secret
metadata: {name: login, namespace: shop}
stringData: {password: hush-of-another-namespace}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: orders, namespace: shop}
