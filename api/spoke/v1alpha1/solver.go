package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Solver finds capacity and buys it. It makes a Discovery, and a Reservation for
// one candidate after another until a provider accepts. Deleting it ends its
// Contract.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=hubward
// +kubebuilder:printcolumn:name="Phase",type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name="Provider",type=string,JSONPath=`.status.provider`
// +kubebuilder:printcolumn:name="Contract",type=string,JSONPath=`.status.contract`,priority=1
// +kubebuilder:printcolumn:name="Kubeconfig",type=string,JSONPath=`.status.kubeconfigSecret`,priority=1
// +kubebuilder:printcolumn:name="Expires",type=string,JSONPath=`.status.expiresAt`
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type Solver struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is what to buy.
	Spec SolverSpec `json:"spec"`

	// Status is what was bought.
	// +kubebuilder:default={"observedGeneration":-1,"phase":"Idle"}
	// +optional
	Status SolverStatus `json:"status,omitzero"`
}

// SolverSpec is what to buy. No edit ends the contract.
type SolverSpec struct {
	// Selector filters the offers. Absent, it takes everything on offer.
	// +optional
	Selector OfferSelector `json:"selector,omitzero"`

	// Request is how much to buy: cpu, memory, and any other resource. It is
	// rounded up to the offer's partition. A purchase needs it. Changing it resizes the
	// contract in place.
	// +kubebuilder:validation:MaxProperties=16
	// +optional
	Request corev1.ResourceList `json:"request,omitempty"`

	// Purchase buys from the best candidate that accepts. Without it, the Solver
	// only finds candidates.
	// +optional
	Purchase bool `json:"purchase,omitempty"`

	// Duration counts from the purchase, or from the last renewal. Changing it later moves the expiry.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,6}([.][0-9]+)?(ms|s|m|h))+$') && duration(self) >= duration('1s') && duration(self) <= duration('87600h')",message="duration must be between 1s and 87600h, written like 90s, 10m or 1h30m; there is no unit for days"
	// +kubebuilder:default="24h"
	// +optional
	Duration metav1.Duration `json:"duration,omitzero"`

	// Renew extends the contract whenever half of its duration has passed.
	// +optional
	Renew bool `json:"renew,omitempty"`

	// FailoverAfter has the Solver buy elsewhere once its provider has been offline, or short of
	// capacity, for this long. It then also does so as soon as the provider gives notice or ends the
	// contract, and near the expiry if it will not renew it.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,6}([.][0-9]+)?(ms|s|m|h))+$') && duration(self) >= duration('1s') && duration(self) <= duration('8760h')",message="failoverAfter must be between 1s and 8760h, written like 90s, 10m or 1h30m; there is no unit for days"
	// +optional
	FailoverAfter *metav1.Duration `json:"failoverAfter,omitempty"`

	// Move buys another contract each time that it is raised. The old one runs on, until it
	// expires or you delete its Reservation.
	// +kubebuilder:validation:Minimum=0
	// +optional
	Move int32 `json:"move,omitempty"`

	// FunctionNamespaces are the namespaces on the hub whose FunctionPolicies and BundlePolicies
	// may run in the bought namespace.
	// +listType=set
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:items:MaxLength=63
	// +kubebuilder:validation:items:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	// +optional
	FunctionNamespaces []string `json:"functionNamespaces,omitempty"`

	// Timeout is how long to keep trying.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,6}([.][0-9]+)?(ms|s|m|h))+$') && duration(self) >= duration('1s') && duration(self) <= duration('24h')",message="timeout must be between 1s and 24h, written like 90s, 10m or 1h30m; there is no unit for days"
	// +kubebuilder:default="2m"
	// +optional
	Timeout metav1.Duration `json:"timeout,omitzero"`
}

// SolverStatus is what a Solver found or bought. Once its contract has ended it
// is Idle, and buys again only when it is edited, or by failoverAfter.
type SolverStatus struct {
	Run      `json:",inline"`
	Purchase `json:",inline"`

	// Replaced names the Reservations from which the Solver has moved, and whose contracts still run.
	// +listType=atomic
	// +optional
	Replaced []string `json:"replaced,omitempty"`

	// Candidates are PeeringCandidates in this namespace, best first.
	// +listType=atomic
	// +optional
	Candidates []string `json:"candidates,omitempty"`

	// Refusals are the offers that were tried in vain in this run.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=50
	// +optional
	Refusals []Refusal `json:"refusals,omitempty"`

	// ObservedGeneration is the generation that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// Conditions are Ready, Reconciling and Stalled, as kstatus reads them, Expiring, Moving and SelectorMet.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

const (
	// MovingCondition is true while a Solver that has a contract looks for the next.
	MovingCondition = "Moving"

	// SelectorMetCondition is false if a Solver's contract does not fit its edited selector, and
	// unknown until the hub has said. Otherwise it is absent.
	SelectorMetCondition = "SelectorMet"
)

// Refusal is an offer that was tried in vain.
type Refusal struct {
	OfferReference `json:",inline"`

	// Message says why.
	Message string `json:"message"`
}

// SolverList is a list of Solvers.
// +kubebuilder:object:root=true
type SolverList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Solver `json:"items"`
}

func init() { register(&Solver{}, &SolverList{}) }

// GetConditions returns the status's conditions.
func (in *Solver) GetConditions() []metav1.Condition { return in.Status.Conditions }

// SetConditions replaces the status's conditions.
func (in *Solver) SetConditions(c []metav1.Condition) { in.Status.Conditions = c }
