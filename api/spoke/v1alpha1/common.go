package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// Object is a kind that a policy can deliver.
// +kubebuilder:object:generate=false
type Object interface {
	metav1.Object
	runtime.Object
	GetConditions() []metav1.Condition
	SetConditions([]metav1.Condition)
	GetStatus() *Status
}

// NodeConfig is a kind that takes effect on nodes.
// +kubebuilder:object:generate=false
type NodeConfig interface {
	Object
	GetNodeConfigSpec() *NodeConfigSpec
	GetNodeConfigStatus() *NodeConfigStatus
}

// Status is the part of a status that every deliverable kind has.
type Status struct {
	// ObservedGeneration is the generation that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// ObservedReferences are the versions of the Secrets and ConfigMaps that
	// this status describes.
	// +listType=atomic
	// +optional
	ObservedReferences []ReferenceVersion `json:"observedReferences,omitempty"`

	// Conditions are Ready, Reconciling and Stalled, as kstatus reads them.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// SyncedCondition is False while the spoke cannot make the writes that a NodeState or
// an object of the market calls for, and is absent otherwise.
const SyncedCondition = "Synced"

// LocalReference names a Secret or ConfigMap. In a policy it lies in
// hubward-system and carries the label hubward.dev/share: "true". In an object
// applied by hand it lies in hubward-spoke.
type LocalReference struct {
	// Name of the object.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
	Name string `json:"name"`
}

// ReferenceKind is the kind of object that a spec refers to.
// +kubebuilder:validation:Enum=Secret;ConfigMap
type ReferenceKind string

// The kinds that a spec can refer to.
const (
	SecretReference    ReferenceKind = "Secret"
	ConfigMapReference ReferenceKind = "ConfigMap"
)

// ReferenceVersion identifies the content of a Secret or ConfigMap without
// revealing it.
type ReferenceVersion struct {
	// Kind of the object.
	Kind ReferenceKind `json:"kind"`

	// Name of the object.
	Name string `json:"name"`

	// Version is the object's resourceVersion.
	Version string `json:"version"`
}

// NodeConfigSpec is the part of a spec that every kind for nodes has.
type NodeConfigSpec struct {
	// NodeSelector selects nodes by label. Empty or absent, it selects every
	// node.
	// +optional
	NodeSelector *metav1.LabelSelector `json:"nodeSelector,omitempty"`

	// Retries is how often a node tries again before it counts as failed. A
	// failed node keeps trying, and heals without an edit.
	// +kubebuilder:default=3
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=100
	// +optional
	Retries *int32 `json:"retries,omitempty"`

	// MaxUnavailable is how many nodes take a change at a time: a number, or a
	// percentage of the selected nodes, rounded up. The change stops while a
	// node fails it, or has turned NotReady. Absent, all take it at once. Nodes
	// undo a deleted config at the same pace.
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:MaxLength=4
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? self >= 1 && self <= 1000000 : self.matches('^([1-9][0-9]?|100)%$')",message="must be a number from 1, or a percentage from 1% to 100%"
	// +optional
	MaxUnavailable *intstr.IntOrString `json:"maxUnavailable,omitempty"`

	// Settle is the least time for which a node counts towards maxUnavailable
	// once it is given a change, so that it can turn NotReady before the next
	// one's turn.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=16
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,4}(h|m|s))+$')",message="must be a duration in hours, minutes or seconds, such as 1m"
	// +optional
	Settle *metav1.Duration `json:"settle,omitempty"`

	// ConfirmWithin has a node's agent undo a change by itself, unless it can
	// still reach its API server in the second half of this time. The node is
	// not ready before it has.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=16
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,4}(h|m|s))+$') && duration(self) > duration('0s')",message="must be a positive duration in hours, minutes or seconds, such as 2m"
	// +optional
	ConfirmWithin *metav1.Duration `json:"confirmWithin,omitempty"`
}

// NodeConfigStatus is the part of a status that every kind for nodes has.
type NodeConfigStatus struct {
	Status `json:",inline"`

	// Nodes counts the selected nodes, by container runtime.
	// +listType=map
	// +listMapKey=runtime
	// +optional
	Nodes []NodeCount `json:"nodes,omitempty"`

	// Problems names up to ten nodes that are not ready, failed ones first.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=10
	// +optional
	Problems []NodeProblem `json:"problems,omitempty"`

	// ProgressingNodes names up to five of the nodes that count as progressing.
	// Those that only wait for their turn come last.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=5
	// +optional
	ProgressingNodes []string `json:"progressingNodes,omitempty"`
}

// NodeCount counts the nodes of one container runtime. Those of the four
// states add up to the total.
type NodeCount struct {
	// Runtime is the name that the nodes report, such as containerd, cri-o or
	// docker.
	Runtime string `json:"runtime"`

	// Total is the number of selected nodes.
	Total int32 `json:"total"`

	// Ready nodes have this generation in effect.
	Ready int32 `json:"ready"`

	// Progressing nodes are on their way, or their agent is not running.
	Progressing int32 `json:"progressing"`

	// Failed nodes have used up their retries.
	Failed int32 `json:"failed"`

	// Unsupported nodes cannot take the configuration.
	Unsupported int32 `json:"unsupported"`

	// Outranked counts those of the ready nodes that lack a Tuning's profile, because another Tuning's rule wins there.
	// +optional
	Outranked int32 `json:"outranked,omitempty"`
}

// NodeProblem says why one node is not ready.
type NodeProblem struct {
	// Node is the node's name.
	Node string `json:"node"`

	// State is where the node stands.
	State State `json:"state"`

	// Reason is the cause in one word, for machines.
	Reason string `json:"reason"`

	// Message is the cause and the fix, for people.
	// +optional
	Message string `json:"message,omitempty"`
}

// State is where one node stands with one configuration.
// +kubebuilder:validation:Enum=Ready;Progressing;Failed;Unsupported
type State string

// The states of a node.
const (
	StateReady       State = "Ready"
	StateProgressing State = "Progressing"
	StateFailed      State = "Failed"
	StateUnsupported State = "Unsupported"
)
