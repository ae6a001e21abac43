package v1alpha1

import corev1 "k8s.io/api/core/v1"

// Savings sums up a rule's Recommendations. Those on one target are
// alternatives, so only one counts: the first of Resource, Replicas and HPA that
// proposes a change.
type Savings struct {
	Totals `json:",inline"`

	// Largest are the ten targets that free most, a core counting as 8 GiB of
	// memory.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=10
	// +optional
	Largest []Saving `json:"largest,omitempty"`
}

// Totals are sums over targets.
type Totals struct {
	// Free is what following the advice would free: cpu, memory, storage and
	// services.loadbalancers.
	// +optional
	Free corev1.ResourceList `json:"free,omitempty"`

	// Add is what it would give to the targets that have too little.
	// +optional
	Add corev1.ResourceList `json:"add,omitempty"`

	// Targets is how many objects were looked at.
	Targets int64 `json:"targets"`

	// Changes is how many of them should change.
	Changes int64 `json:"changes"`

	// AtRisk is how many use more than they request, or were OOM-killed.
	AtRisk int64 `json:"atRisk"`

	// WithoutData is how many have too little history for any advice.
	WithoutData int64 `json:"withoutData"`
}

// Saving is what one Recommendation frees.
type Saving struct {
	// Kind is the target's kind.
	Kind string `json:"kind"`

	// Namespace is the target's namespace, if it has one.
	// +optional
	Namespace string `json:"namespace,omitempty"`

	// Name is the target's name.
	Name string `json:"name"`

	// Recommender is the kind of advice.
	Recommender string `json:"recommender"`

	// Free is what it frees. A negative amount is what it takes.
	// +optional
	Free corev1.ResourceList `json:"free,omitempty"`
}
