package hub

// The hub chart's ClusterRole and Role are generated from these markers.

// Policies: delivered, counted, and held for their Tombstone.
// +kubebuilder:rbac:groups=hub.hubward.dev,resources=registrypolicies;tuningpolicies;functionpolicies;recommendationpolicies,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=hub.hubward.dev,resources=registrypolicies/status;tuningpolicies/status;functionpolicies/status;recommendationpolicies/status,verbs=patch
// +kubebuilder:rbac:groups=hub.hubward.dev,resources=tombstones,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups=apiextensions.k8s.io,resources=customresourcedefinitions,resourceNames=registrypolicies.hub.hubward.dev;tuningpolicies.hub.hubward.dev;functionpolicies.hub.hubward.dev;recommendationpolicies.hub.hubward.dev;contracts.hub.hubward.dev,verbs=get
// +kubebuilder:rbac:groups="",resources=secrets;configmaps,verbs=list;watch

// Their revisions.
// +kubebuilder:rbac:groups=apps,namespace=hubward-system,resources=controllerrevisions,verbs=list;watch;create;update;delete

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
