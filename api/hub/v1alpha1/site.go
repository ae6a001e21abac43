package v1alpha1

import spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"

// NamespacedPolicy is a policy that delivers into a namespace.
// +kubebuilder:object:generate=false
type NamespacedPolicy interface {
	Policy
	GetSiteSpec() *SiteSpec
}

// SiteSpec says what a namespaced policy expects of each cluster.
type SiteSpec struct {
	// CreateNamespace makes the namespace where it is missing. Hubward never
	// deletes it, since others may have put things in it.
	// +optional
	CreateNamespace bool `json:"createNamespace,omitempty"`

	// LocalReferences are Secrets and ConfigMaps of the template that each
	// cluster has itself, so they do not travel. A cluster takes the policy only
	// if accept.localReferences in its chart allows them.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=64
	// +optional
	LocalReferences []SiteReference `json:"localReferences,omitempty"`
}

// SiteReference names a Secret or ConfigMap in the delivered object's namespace.
type SiteReference struct {
	// Kind is Secret or ConfigMap. Absent, it means both.
	// +optional
	Kind spokev1.ReferenceKind `json:"kind,omitempty"`

	// Name is the name that the template uses.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
	Name string `json:"name"`
}
