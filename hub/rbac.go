package hub

// The hub chart's ClusterRole and Role are generated from these markers, and from
// those for the policy kinds in zz_generated.rbac.go.

// Tombstones, the CRD of Contracts, and the Secrets and ConfigMaps that policies share.
// +kubebuilder:rbac:groups=hub.hubward.dev,resources=tombstones,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups=apiextensions.k8s.io,resources=customresourcedefinitions,resourceNames=contracts.hub.hubward.dev,verbs=get
// +kubebuilder:rbac:groups="",resources=secrets;configmaps,verbs=list;watch

// Their revisions.
// +kubebuilder:rbac:groups=apps,namespace=hubward-system,resources=controllerrevisions,verbs=list;watch;create;update;delete

// Approvals and maintenance windows.
// +kubebuilder:rbac:groups=hub.hubward.dev,resources=approvals,verbs=list;watch;delete
// +kubebuilder:rbac:groups=hub.hubward.dev,resources=maintenancewindows,verbs=list;watch

// Contracts.
// +kubebuilder:rbac:groups=hub.hubward.dev,resources=contracts,verbs=get;list;watch;create;update;patch;delete
// +kubebuilder:rbac:groups=hub.hubward.dev,resources=contracts/status,verbs=update

// Enrolment.
// +kubebuilder:rbac:groups=hub.hubward.dev,resources=jointokens,verbs=get;list;watch
// +kubebuilder:rbac:groups=hub.hubward.dev,resources=jointokens/status,verbs=update
// +kubebuilder:rbac:groups=hub.hubward.dev,resources=spokes,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups=cert-manager.io,namespace=hubward-system,resources=certificaterequests,verbs=create;watch;delete

// Reports.
// +kubebuilder:rbac:groups=hub.hubward.dev,resources=spokereports,verbs=get;list;watch;create;update;delete
// +kubebuilder:rbac:groups=hub.hubward.dev,resources=spokes/status,verbs=update
// +kubebuilder:rbac:groups=events.k8s.io,resources=events,verbs=create;patch

// The leader's Lease, and one for each replica.
// +kubebuilder:rbac:groups=coordination.k8s.io,namespace=hubward-system,resources=leases,verbs=get;list;watch;create;update;patch;delete
