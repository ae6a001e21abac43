# Every replica serves spokes; one of them leads, and writes policies' status.
replicas: 2

# The gateway is what spokes dial. It ends their mutual TLS itself, so whatever
# stands in front of it must pass TCP through.
gateway:
  # The DNS names or IP addresses at which spokes reach the gateway. Its
  # certificate holds these, and hubward-gateway.<namespace>.svc.
  externalNames: []
  # The host:port that `hubward token create` tells spokes to dial. Empty means
  # the first external name, with the Service's port or nodePort.
  address: ""
  service:
    # ClusterIP, NodePort or LoadBalancer.
    type: ClusterIP
    # The Service's own port.
    port: 443
    # 0 lets Kubernetes choose.
    nodePort: 0
    # For the Service, such as those that choose a load balancer.
    annotations: {}

# The cert-manager issuer that signs the gateway's and the spokes' certificates.
# It must fill in ca.crt. With no name, the chart makes a CA of its own, which
# lasts ten years. Back up its Secret, hubward-ca: every spoke pins that CA.
issuerRef:
  name: ""
  kind: Issuer
  group: cert-manager.io

# While the CA is being replaced, the issuer that issuerRef named before:
# hubward-ca for the chart's own. Spokes then move to the new CA unaided. Empty
# it once `kubectl get spokes -o wide` shows none on the Previous one.
previousIssuerRef:
  name: ""
  kind: Issuer
  group: cert-manager.io

# Policies for cert-manager's approver-policy, which allow the hub's own
# certificates and nothing else.
approverPolicy:
  # Whether to create them, if the cluster serves policy.cert-manager.io.
  create: true
  certManager:
    # The namespace of cert-manager's controller.
    namespace: cert-manager
    # Its ServiceAccount, which requests the gateway's certificate.
    serviceAccount: cert-manager

# How long a spoke's certificate lasts. Spokes renew theirs unaided.
clientCertificateDuration: 720h

# An edit or a relabelling that would withdraw or alter a policy on more than this
# share of its clusters, and on more than this many, waits for a confirmation. A
# policy's own spec.brake comes first. percent: 100 turns the brake off.
brake:
  percent: 25
  clusters: 3

# Keeps the ClusterGrant default, which lets policies in the namespace default use
# every cluster. Any other namespace needs a ClusterGrant of your own.
defaultGrant: true

access:
  # Lets the hub's users reach the clusters that opt in, with kubectl and `hubward get`.
  # It adds an aggregated API, and needs cert-manager's cainjector.
  enabled: false

sources:
  # The addresses under which a BundlePolicy may name a chart or an artifact, such as
  # https://charts.example.com/team-a or oci://registry.example.com/team-a. Redirects
  # must stay under them too. A ClusterBundlePolicy may name any address.
  allowedPrefixes: []

# The controller's image, which also runs `helm test` and the clean-up.
image:
  repository: hubward-hub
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
    cpu: 100m
    memory: 128Mi
  limits:
    memory: 1Gi

# Secrets in this namespace, for the controller's image.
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
# The taints that they tolerate.
tolerations: []
# Their affinity. The hooks' pods take only its nodeAffinity.
affinity: {}
# More environment variables, such as HTTPS_PROXY.
env: []

# Empty spreads the replicas over nodes, where that is possible.
topologySpreadConstraints: []
