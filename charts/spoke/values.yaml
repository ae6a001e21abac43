# This cluster's name on the hub. `hubward token create NAME`, run against the
# hub, prints the values from here to `token`.
clusterName: ""

hub:
  # The gateway's host:port. Empty, the spoke stands alone, and serves the
  # objects that are applied on this cluster by hand.
  address: ""
  # The hub's CA, as sha256:<64 hexadecimal digits>. The spoke trusts no other.
  caPin: ""
  # The name to expect in the gateway's certificate, if not the address's host.
  serverName: ""

# The join token. It is needed only until the cluster has joined.
token: ""
# Instead of `token`: a Secret in this namespace, with the key `token`.
tokenSecretRef:
  name: ""

# What the hub may put on this cluster. It is told of whatever is refused.
accept:
  # The kinds that policies may create here, such as Tuning or Function, or "*" for all.
  kinds: ["*"]
  # The namespaces that it may fill, as names in which * stands for any text.
  namespaces: ["*"]
  # Those among them that it may not.
  excludeNamespaces: ["kube-*", "hubward-*"]
  # This cluster's own Secrets and ConfigMaps that a policy may use through
  # `localReferences`, each as name or namespace/name. Its author can read them.
  localReferences: []

# What bundles may do. With these two empty, the hub can place none.
bundles:
  # The ClusterRole with which ClusterBundles are applied, such as cluster-admin.
  # `accept` does not limit the namespaces that they write to; this role does.
  clusterRole: ""
  # The namespaces in which the hub may place Bundles, within `accept`, as names in
  # which * stands for any text. A Bundle has the rights of its namespace's
  # administrator. In a lent namespace, hubward-*, it has those of the buyer.
  namespaces: []

# Whether the hub's users may reach this cluster's API server through the hub. Here
# they are hubward:<user>, in the groups hubward:<group>, with what RBAC gives those.
access:
  # Setting it lets the spoke impersonate users and groups.
  enabled: false
  # Roles for the hub's groups or users, such as {group: platform, clusterRole: view}
  # or {user: ci, clusterRole: edit, namespace: shop}. The chart adds the prefix.
  bindings: []

# What other clusters get when they buy this one's capacity. With no Flavor,
# nothing is on offer.
discovery:
  # This cluster's API server as buyers reach it, such as https://api.example.com:6443.
  # With neither this nor `relay`, buyers get no kubeconfig, and can run only
  # FunctionPolicies and BundlePolicies.
  apiAddress: ""
  # Instead of an address: buyers reach the API server through the hub, which sees only TLS.
  # The next three values then do not apply.
  relay: false
  # The name in its certificate, if not the address's host.
  apiServerName: ""
  # The PEM of its CA, if not the one that this cluster's pods trust.
  apiCA: ""
  # true if instead its certificate is from a public CA.
  publicCA: false
  # How long a buyer's token lasts, at least 10m. It is renewed halfway.
  tokenLifetime: 24h
  # What buyers' pods may reach besides each other and DNS, as a NetworkPolicy's
  # egress rules. The default is the internet, less private and link-local ranges.
  # The cluster's own public addresses are taken out of each block of /3 or wider.
  egress:
    - to:
        - ipBlock:
            cidr: 0.0.0.0/0
            except: [10.0.0.0/8, 100.64.0.0/10, 169.254.0.0/16, 172.16.0.0/12, 192.168.0.0/16]
        - ipBlock:
            cidr: 2000::/3
  # PriorityClasses above zero that buyers' pods may have. Name the cluster's
  # default class here, if it has one.
  priorityClassNames: []
  # RuntimeClasses that buyers' pods may name.
  runtimeClassNames: []
  # Schedulers that buyers' pods may name, besides the default one and GKE's.
  schedulerNames: []

# What Functions may do, whether a hub delivered them or not. The lists hold
# patterns, in which * stands for any text without a slash.
functions:
  # For a Function that names no image. Running pods get a new one when their Function
  # changes or its StatefulSet is restarted.
  images:
    java: docker.io/streamnative/pulsar-functions-java-runner:4.0.14.1
    python: docker.io/streamnative/pulsar-functions-python-runner:4.0.14.1
    golang: docker.io/streamnative/pulsar-functions-go-runner:4.0.14.1
  # The Pod Security Standard that their pods, and those of Bundles, must meet in
  # any namespace: restricted, baseline or privileged.
  podSecurity: restricted
  # What their pods may run as, each as namespace/name.
  serviceAccounts: []
  # What their pods may mount, each as namespace/name. A claim template needs
  # namespace/template-statefulset-*, or a wider pattern.
  persistentVolumeClaims: []
  # The keys of their pods' labels and annotations. Injectors and network plugins
  # grant much on an annotation's word. Add "*/*" to allow every key.
  podMetadata: ["*", "app.kubernetes.io/*", "prometheus.io/*"]
  # How long the removal of a deleted Function's subscription is tried.
  cleanupTimeout: 5m

# Where recommendations read their history.
prometheus:
  # The base URL of Prometheus, Thanos, Mimir or VictoriaMetrics, such as
  # http://prometheus-operated.monitoring:9090.
  address: ""
  # The label that marks this cluster's series, in a store that clusters share.
  clusterLabel:
    name: ""
    value: ""
  # Sent with each query, such as X-Scope-OrgID.
  headers: {}
  # A Secret in this namespace, each of whose keys is a header. It is read for
  # each run, as the next two are.
  headersSecretRef:
    name: ""
  # The key `token`, for a bearer token, or `username` and `password`.
  credentialsSecretRef:
    name: ""
  # The key `ca.crt` to trust, `tls.crt` and `tls.key` to present, or all three.
  tlsSecretRef:
    name: ""
  # The name to expect in the server's certificate, if not the address's host.
  serverName: ""
  # Accepts any certificate from the server.
  insecureSkipVerify: false
  # Asks for gzip, for a store far away. It takes a quarter of the bytes, and
  # six times the CPU of a Prometheus.
  compression: false
  # How long one query may take.
  timeout: 2m

# What RecommendationRules may do.
recommendations:
  # Lets the spoke patch workloads, which rules with `adoption: Auto` need.
  allowAdoption: false
  # Workloads besides Kubernetes's own that rules may select, such as
  # {group: argoproj.io, resource: rollouts}.
  customWorkloads: []

# The agent that the spoke runs on every Linux node, while there is anything to
# configure.
nodeAgent:
  # Its image, which holds TuneD.
  image:
    repository: hubward-node
    # Empty means the tag that `make images` last built in this clone, or else the chart's appVersion.
    tag: ""
    pullPolicy: IfNotPresent
  # Of its container.
  resources:
    requests:
      cpu: 5m
      memory: 32Mi
    limits:
      memory: 256Mi
  # More environment variables, such as HTTPS_PROXY for `verify`, or
  # KUBERNETES_SERVICE_HOST where Services need the pod network.
  env: []
  # The key of a taint that new nodes start with. It is lifted once the node is
  # configured. Setting it lets the spoke patch Nodes. Cluster Autoscaler needs
  # startup-taint.cluster-autoscaler.kubernetes.io/hubward, which is then lifted too.
  startupTaint: ""
  # Lets the agent set containerd's config_path where it is missing, and restart
  # containerd, one node at a time.
  manageContainerdConfig: false
  # Lets TuneD profiles run commands on nodes, as root.
  allowProfileCommands: false
  # info or debug. A change restarts the agents.
  logLevel: info

upgrades:
  # Lets the hub upgrade this release to a tag of `image.repository`, whose image brings
  # its chart. The hub sets no value. The Job that does it has the role cluster-admin.
  enabled: false

controller:
  # false installs no Deployment. That is for a cluster which a spoke elsewhere
  # serves, through a kubeconfig for the ServiceAccount hubward-spoke.
  enabled: true

# One replica works; any others stand by.
replicas: 1

# The controller's image, which also runs `helm test` and the clean-up.
image:
  repository: hubward-spoke
  # Empty means the tag that `make images` last built in this clone, or else the chart's appVersion.
  # A digest may follow, as in v1@sha256:….
  tag: ""
  pullPolicy: IfNotPresent

# Objects for the Prometheus Operator, whose CRDs must be installed first.
monitoring:
  serviceMonitor: false
  prometheusRule: false
  # Labels for both, by which a Prometheus selects them.
  labels: {}

# info or debug.
logLevel: info

# How often everything is checked again, in case an event was missed.
resync: 10m

# Of the controller's container.
resources:
  requests:
    cpu: 20m
    memory: 64Mi
  limits:
    memory: 1Gi

# Secrets in this namespace, for the controller's image and the agent's.
imagePullSecrets: []

# Annotations for the controller's pods, and for those of its hooks.
podAnnotations: {}
# Labels for the same pods.
podLabels: {}
# The PriorityClass of the controller's pods.
priorityClassName: ""
# The labels of the nodes that may run them.
nodeSelector:
  kubernetes.io/os: linux
# The taints that they tolerate, besides nodeAgent.startupTaint.
tolerations: []
# Their affinity. The hooks' pods take only its nodeAffinity.
affinity: {}
# More environment variables, such as HTTPS_PROXY.
env: []
# Empty spreads the replicas over nodes, where that is possible.
topologySpreadConstraints: []
