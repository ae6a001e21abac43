package v1alpha1

import (
	"path"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
)

// Contract is one cluster's hold on, or purchase of, another's capacity. Gateways
// write it for the two parties. Deleting it ends it.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster,categories=hubward
// +kubebuilder:printcolumn:name="Buyer",type=string,JSONPath=`.spec.buyer`
// +kubebuilder:printcolumn:name="Provider",type=string,JSONPath=`.spec.provider`
// +kubebuilder:printcolumn:name="Flavor",type=string,JSONPath=`.spec.flavor`,priority=1
// +kubebuilder:printcolumn:name="CPU",type=string,JSONPath=`.status.resources.cpu`
// +kubebuilder:printcolumn:name="Memory",type=string,JSONPath=`.status.resources.memory`
// +kubebuilder:printcolumn:name="Phase",type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name="Expires",type=string,JSONPath=`.status.expiresAt`
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`,priority=1
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type Contract struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is what the buyer asks for.
	Spec ContractSpec `json:"spec"`

	// Status is what the provider has made of it.
	// +kubebuilder:default={"observedGeneration":-1,"phase":"Pending"}
	// +optional
	Status ContractStatus `json:"status,omitzero"`
}

// ContractSpec is what a buyer asks for.
type ContractSpec struct {
	spokev1.Terms `json:",inline"`

	// Provider is the name of the cluster that lends.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="provider cannot change"
	Provider string `json:"provider"`

	// Reservation is the namespace and name of the buyer's Reservation.
	Reservation string `json:"reservation"`

	// Solver is the name of the Solver that made that Reservation, if one did.
	// +optional
	Solver string `json:"solver,omitempty"`

	// Replaced is true once that Solver has moved to another contract.
	// +optional
	Replaced bool `json:"replaced,omitempty"`

	// FunctionNamespaces are the namespaces on the hub whose FunctionPolicies and BundlePolicies
	// may run in the bought namespace.
	// +listType=set
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:items:MaxLength=63
	// +kubebuilder:validation:items:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	// +optional
	FunctionNamespaces []string `json:"functionNamespaces,omitempty"`
}

// ContractStatus is what a provider has made of a contract.
type ContractStatus struct {
	spokev1.Grant `json:",inline"`

	// Released is true once the provider has said that it lends nothing under
	// this contract, and never will again.
	// +optional
	Released bool `json:"released,omitempty"`

	// ObservedGeneration is the generation that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// Conditions are Ready, Reconciling and Stalled, as kstatus reads them.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// SolverName returns the name by which a policy follows the Contract's Solver, as
// cluster/namespace/name, or nothing if no Solver made it.
func (in *Contract) SolverName() string {
	if in.Spec.Solver == "" {
		return ""
	}
	return path.Join(in.Spec.Buyer, path.Dir(in.Spec.Reservation), in.Spec.Solver)
}

// ContractList is a list of Contracts.
// +kubebuilder:object:root=true
type ContractList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Contract `json:"items"`
}

func init() { register(&Contract{}, &ContractList{}) }

// GetConditions returns the status's conditions.
func (in *Contract) GetConditions() []metav1.Condition { return in.Status.Conditions }

// SetConditions replaces the status's conditions.
func (in *Contract) SetConditions(c []metav1.Condition) { in.Status.Conditions = c }
