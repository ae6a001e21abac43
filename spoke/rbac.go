package spoke

// The spoke chart's ClusterRole and Role are generated from these markers, from
// those in each capability's package, and from zz_generated.rbac.go.

// Delivery: the copies and records of objects, and the cluster's identity.
// +kubebuilder:rbac:groups="",resources=secrets;configmaps,verbs=get;list;watch;create;update;delete
// +kubebuilder:rbac:groups="",resources=namespaces,verbs=list;watch;create

// Nodes. Pods are read for the agent's health, and for Tunings that match them.
// +kubebuilder:rbac:groups=spoke.hubward.dev,resources=nodestates,verbs=list;watch;create;update;delete
// +kubebuilder:rbac:groups="",resources=nodes;pods,verbs=list;watch

// The agent's workload, by name.
// +kubebuilder:rbac:groups="",resources=namespaces;serviceaccounts;secrets;resourcequotas,resourceNames=hubward-node,verbs=list;watch;create;update;patch;delete
// +kubebuilder:rbac:groups=apps,resources=daemonsets,resourceNames=hubward-node,verbs=list;watch;create;update;patch;delete
// +kubebuilder:rbac:groups=rbac.authorization.k8s.io,resources=clusterroles;clusterrolebindings;roles;rolebindings,resourceNames=hubward-node,verbs=list;watch;create;update;patch;delete

// What the agent may do, since only what is held can be granted without escalate.
// +kubebuilder:rbac:groups=spoke.hubward.dev,resources=nodestates/status,verbs=update
// +kubebuilder:rbac:groups="",resources=events,verbs=create

// The process itself.
// +kubebuilder:rbac:groups=events.k8s.io,resources=events,verbs=create;patch
// +kubebuilder:rbac:groups=coordination.k8s.io,namespace=hubward-spoke,resources=leases,verbs=create
// +kubebuilder:rbac:groups=coordination.k8s.io,namespace=hubward-spoke,resources=leases,resourceNames=hubward-spoke,verbs=get;update
