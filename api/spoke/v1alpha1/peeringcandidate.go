package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// PeeringCandidate is an offer that a Discovery found. Hubward writes it, and a
// Reservation names it.
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=candidate;candidates,categories=hubward
// +kubebuilder:printcolumn:name="Provider",type=string,JSONPath=`.spec.provider`
// +kubebuilder:printcolumn:name="Flavor",type=string,JSONPath=`.spec.flavor`
// +kubebuilder:printcolumn:name="CPU",type=string,JSONPath=`.spec.available.cpu`
// +kubebuilder:printcolumn:name="Memory",type=string,JSONPath=`.spec.available.memory`
// +kubebuilder:printcolumn:name="Price",type=string,JSONPath=`.spec.price.amount`
// +kubebuilder:printcolumn:name="Currency",type=string,JSONPath=`.spec.price.currency`
// +kubebuilder:printcolumn:name="Per",type=string,JSONPath=`.spec.price.period`
// +kubebuilder:printcolumn:name="Access",type=string,JSONPath=`.spec.access`,priority=1
// +kubebuilder:printcolumn:name="Discovery",type=string,JSONPath=`.spec.discovery`,priority=1
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type PeeringCandidate struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is the offer, as the hub last showed it.
	Spec PeeringCandidateSpec `json:"spec"`
}

// PeeringCandidateSpec is an offer, as the hub last showed it.
type PeeringCandidateSpec struct {
	// Discovery is the name of the Discovery that found the offer.
	Discovery string `json:"discovery"`

	// Solver is the name of the Solver that made that Discovery, if one did.
	// +optional
	Solver string `json:"solver,omitempty"`

	Listing `json:",inline"`
}

// Listing is an offer with its conditions of sale.
type Listing struct {
	OfferReference `json:",inline"`
	Offer          `json:",inline"`

	// Partition says into which pieces the offer may be cut.
	// +optional
	Partition Partition `json:"partition,omitzero"`

	// Price is for each CPU. Absent, the capacity is free of charge.
	// +optional
	Price *Price `json:"price,omitempty"`
}

// PeeringCandidateList is a list of PeeringCandidates.
// +kubebuilder:object:root=true
type PeeringCandidateList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []PeeringCandidate `json:"items"`
}

func init() { register(&PeeringCandidate{}, &PeeringCandidateList{}) }
