package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
)

// SpokeReport is what one cluster last said it holds. It has the Spoke's name,
// and only the gateway that serves the cluster's stream writes it.
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,shortName=spr,categories=hubward
// +kubebuilder:printcolumn:name="Objects",type=integer,JSONPath=`.objects.total`
// +kubebuilder:printcolumn:name="Ready",type=integer,JSONPath=`.objects.ready`
// +kubebuilder:printcolumn:name="Failed",type=integer,JSONPath=`.objects.failed`
// +kubebuilder:printcolumn:name="Paused",type=integer,JSONPath=`.objects.paused`
// +kubebuilder:printcolumn:name="Orphaned",type=integer,JSONPath=`.objects.orphaned`
// +kubebuilder:printcolumn:name="Replica",type=string,JSONPath=`.stream.replica`,priority=1
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type SpokeReport struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Stream is the stream that writes this report.
	Stream Stream `json:"stream"`

	Versions `json:",inline"`

	// Capacity is what the cluster says of its nodes.
	// +optional
	Capacity *Capacity `json:"capacity,omitempty"`

	// Objects counts what the cluster holds.
	Objects ObjectCount `json:"objects"`

	// FullNamespaces have their share of the cluster's limit on objects, and get no more.
	// +listType=atomic
	// +optional
	FullNamespaces []string `json:"fullNamespaces,omitempty"`

	// Packed is the state of every object, compressed. Policies' statuses show
	// it in readable form.
	// +optional
	Packed []byte `json:"packed,omitempty"`

	// PackedContents lists the objects of the cluster's bundles with their health, compressed,
	// as far as there is room. `hubward explain` shows it.
	// +optional
	PackedContents []byte `json:"packedContents,omitempty"`

	// Offers are the cluster's Flavors.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	// +optional
	Offers []ReportedOffer `json:"offers,omitempty"`

	// Problems are the objects that need a look, failed ones first, as many as
	// fit in the report's 256 KB.
	// +listType=atomic
	// +optional
	Problems []ObjectProblem `json:"problems,omitempty"`
}

// Stream identifies one connection from a spoke to a gateway.
type Stream struct {
	// ID is random, and new for each stream.
	ID string `json:"id"`

	// Replica is the gateway process that serves the stream.
	Replica string `json:"replica"`

	// Process is the random ID of the spoke's process.
	Process string `json:"process"`

	// Certificate is the one that the spoke presented.
	// +optional
	Certificate *ClientCertificate `json:"certificate,omitempty"`

	// OpenedAt is when the stream began.
	OpenedAt metav1.Time `json:"openedAt"`

	// HeardAfter is the latest soakEndedAt of a rollout, after which the gateway has heard
	// from the spoke.
	// +optional
	HeardAfter *metav1.MicroTime `json:"heardAfter,omitempty"`

	// TunnelError is why, by the spoke's word, its tunnel does not open.
	// +optional
	TunnelError string `json:"tunnelError,omitempty"`

	// ClosedAt is when the stream ended, if no other followed it soon.
	// +optional
	ClosedAt *metav1.Time `json:"closedAt,omitempty"`

	// CloseReason says why the stream ended.
	// +optional
	CloseReason string `json:"closeReason,omitempty"`
}

// ObjectCount counts the delivered objects of one cluster.
type ObjectCount struct {
	// Total is the number of objects.
	Total int32 `json:"total"`

	// Ready objects are in effect.
	Ready int32 `json:"ready"`

	// Failed objects cannot take effect until something changes.
	Failed int32 `json:"failed"`

	// Paused objects are held by the cluster's owner.
	Paused int32 `json:"paused"`

	// Orphaned objects have no policy on the hub. They are counted by their
	// state as well.
	Orphaned int32 `json:"orphaned"`
}

// ReportedOffer is one of a cluster's Flavors.
type ReportedOffer struct {
	spokev1.Listing `json:",inline"`

	// BuyerSelector selects who may see and buy the offer, written as for
	// kubectl --selector.
	// +optional
	BuyerSelector string `json:"buyerSelector,omitempty"`
}

// ObjectReference names an object on a spoke.
type ObjectReference struct {
	// Kind is a kind of spoke.hubward.dev, such as RegistryConfig.
	Kind string `json:"kind"`

	// Namespace is empty for a cluster-scoped kind.
	// +optional
	Namespace string `json:"namespace,omitempty"`

	// Name is the object's name, which is also its policy's.
	Name string `json:"name"`
}

// ObjectProblem says why one object needs a look.
type ObjectProblem struct {
	ObjectReference `json:",inline"`

	// Causes are the first few causes.
	// +listType=atomic
	Causes []Cause `json:"causes"`
}

// SpokeReportList is a list of SpokeReports.
// +kubebuilder:object:root=true
type SpokeReportList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []SpokeReport `json:"items"`
}

func init() { register(&SpokeReport{}, &SpokeReportList{}) }
