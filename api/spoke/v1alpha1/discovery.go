package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Discovery asks the hub for offers, and gets a PeeringCandidate for each.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=hubward
// +kubebuilder:printcolumn:name="Phase",type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name="Best",type=string,JSONPath=`.status.candidates[0]`
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type Discovery struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is what to look for.
	// +kubebuilder:default={}
	// +optional
	Spec DiscoverySpec `json:"spec"`

	// Status is what was found.
	// +kubebuilder:default={"observedGeneration":-1,"phase":"Idle"}
	// +optional
	Status DiscoveryStatus `json:"status,omitzero"`
}

// DiscoverySpec is what to look for. Any edit runs the Discovery again.
type DiscoverySpec struct {
	// Selector filters the offers. Absent, it takes everything on offer.
	// +optional
	Selector OfferSelector `json:"selector,omitzero"`

	// Request takes only offers that could sell this much, once it is rounded up
	// to their partition, and ranks them by what that would cost.
	// +kubebuilder:validation:MaxProperties=16
	// +optional
	Request corev1.ResourceList `json:"request,omitempty"`

	// Exclude names offers to leave out.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=50
	// +optional
	Exclude []OfferReference `json:"exclude,omitempty"`

	// MaxCandidates is how many of the best offers become PeeringCandidates.
	// +kubebuilder:default=20
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=100
	// +optional
	MaxCandidates int32 `json:"maxCandidates,omitempty"`

	// Subscribe keeps the candidates current. Without it, they stay as they were
	// first found.
	// +optional
	Subscribe bool `json:"subscribe,omitempty"`

	// Timeout is how long to wait for the hub, or for a match.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,6}([.][0-9]+)?(ms|s|m|h))+$') && duration(self) >= duration('1s') && duration(self) <= duration('24h')",message="timeout must be between 1s and 24h, written like 90s, 10m or 1h30m; there is no unit for days"
	// +kubebuilder:default="2m"
	// +optional
	Timeout metav1.Duration `json:"timeout,omitzero"`
}

// OfferSelector takes the offers that pass all of its filters.
type OfferSelector struct {
	// Architecture is that of the nodes, such as amd64 or arm64.
	// +kubebuilder:validation:MaxLength=63
	// +optional
	Architecture string `json:"architecture,omitempty"`

	// Access is how the capacity must be usable. FunctionsOnly takes every offer,
	// since all of them run functions.
	// +optional
	Access Access `json:"access,omitempty"`

	// ClusterSelector selects providers by the labels of their Spokes on the hub.
	// +optional
	ClusterSelector *metav1.LabelSelector `json:"clusterSelector,omitempty"`

	// Resources bounds what is available, by any resource name.
	// +kubebuilder:validation:MaxProperties=16
	// +optional
	Resources map[corev1.ResourceName]Range `json:"resources,omitempty"`

	// Piece must fit on one node. Set it to the requests of the largest pod.
	// +kubebuilder:validation:MaxProperties=16
	// +optional
	Piece corev1.ResourceList `json:"piece,omitempty"`

	// MaxPrice takes offers that cost at most this for each CPU, in this currency.
	// +optional
	MaxPrice *Price `json:"maxPrice,omitempty"`
}

// Range bounds a quantity. Both ends are included.
type Range struct {
	// Min is the least.
	// +optional
	Min *resource.Quantity `json:"min,omitempty"`

	// Max is the most.
	// +optional
	Max *resource.Quantity `json:"max,omitempty"`
}

// DiscoveryStatus is what was found.
type DiscoveryStatus struct {
	Run `json:",inline"`

	// Candidates are PeeringCandidates in this namespace, best first.
	// +listType=atomic
	// +optional
	Candidates []string `json:"candidates,omitempty"`

	// ObservedGeneration is the generation that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// Conditions are Ready, Reconciling and Stalled, as kstatus reads them.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// Run is how far a Discovery or Solver has got with its current spec.
type Run struct {
	// Phase is Idle, Running, Solved, Failed or Timeout. At the timeout, Failed
	// means that nothing could be had, and Timeout that the hub did not answer.
	// +optional
	Phase RunPhase `json:"phase,omitempty"`

	// StartTime is when the run began.
	// +optional
	StartTime *metav1.MicroTime `json:"startTime,omitempty"`

	// EndTime is when it stopped Running.
	// +optional
	EndTime *metav1.MicroTime `json:"endTime,omitempty"`
}

// RunPhase is how far a Discovery or Solver has got.
// +kubebuilder:validation:Enum=Idle;Running;Solved;Failed;Timeout
type RunPhase string

// The phases of a run.
const (
	RunIdle    RunPhase = "Idle"
	RunRunning RunPhase = "Running"
	RunSolved  RunPhase = "Solved"
	RunFailed  RunPhase = "Failed"
	RunTimeout RunPhase = "Timeout"
)

// DiscoveryList is a list of Discoveries.
// +kubebuilder:object:root=true
type DiscoveryList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Discovery `json:"items"`
}

func init() { register(&Discovery{}, &DiscoveryList{}) }

// GetConditions returns the status's conditions.
func (in *Discovery) GetConditions() []metav1.Condition { return in.Status.Conditions }

// SetConditions replaces the status's conditions.
func (in *Discovery) SetConditions(c []metav1.Condition) { in.Status.Conditions = c }
