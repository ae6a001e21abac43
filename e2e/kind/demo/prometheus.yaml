# A workload that asks for far more than it uses, and a Prometheus that reads
# the workers' container metrics.
apiVersion: v1
kind: Namespace
metadata:
  name: demo-shop
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: demo-api, namespace: demo-shop}
spec:
  selector:
    matchLabels: {app: demo-api}
  template:
    metadata:
      labels: {app: demo-api}
    spec:
      terminationGracePeriodSeconds: 0
      containers:
        - name: api
          image: hubward-demo/busybox:local
          command: [httpd, -f, -p, "8080"]
          resources:
            requests: {cpu: 500m, memory: 512Mi}
---
apiVersion: v1
kind: Namespace
metadata:
  name: demo-monitoring
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: demo-prometheus
rules:
  - {apiGroups: [""], resources: [nodes/metrics], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: demo-prometheus
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: demo-prometheus}
subjects: [{kind: ServiceAccount, name: default, namespace: demo-monitoring}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: prometheus, namespace: demo-monitoring}
data:
  prometheus.yml: |
    global: {scrape_interval: 15s}
    scrape_configs:
      - job_name: cadvisor
        static_configs:
          - targets: ["hubward-edge-1-worker:10250", "hubward-edge-1-worker2:10250"]
        scheme: https
        metrics_path: /metrics/cadvisor
        authorization: {credentials_file: /var/run/secrets/kubernetes.io/serviceaccount/token}
        # kind's kubelets sign their own certificates.
        tls_config: {insecure_skip_verify: true}
---
apiVersion: v1
kind: Service
metadata: {name: prometheus, namespace: demo-monitoring}
spec:
  selector: {app: prometheus}
  ports: [{port: 9090}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: prometheus, namespace: demo-monitoring}
spec:
  selector:
    matchLabels: {app: prometheus}
  template:
    metadata:
      labels: {app: prometheus}
    spec:
      containers:
        - name: prometheus
          image: hubward-demo/prometheus:local
          args: [--config.file=/config/prometheus.yml, --storage.tsdb.path=/data]
          readinessProbe:
            httpGet: {path: /-/ready, port: 9090}
          volumeMounts:
            - {name: config, mountPath: /config}
            - {name: data, mountPath: /data}
      volumes:
        - {name: config, configMap: {name: prometheus}}
        - {name: data, emptyDir: {}}
