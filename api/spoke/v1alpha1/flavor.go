package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Flavor offers a cluster's spare capacity to the rest of the fleet. A cluster
// with no Flavor offers nothing.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster,categories=hubward
// +kubebuilder:printcolumn:name="CPU",type=string,JSONPath=`.status.available.cpu`
// +kubebuilder:printcolumn:name="Memory",type=string,JSONPath=`.status.available.memory`
// +kubebuilder:printcolumn:name="Price",type=string,JSONPath=`.spec.price.amount`
// +kubebuilder:printcolumn:name="Arch",type=string,JSONPath=`.status.architecture`,priority=1
// +kubebuilder:printcolumn:name="Access",type=string,JSONPath=`.status.access`,priority=1
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type Flavor struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is what to lend, to whom, and at what price.
	// +kubebuilder:default={}
	// +optional
	Spec FlavorSpec `json:"spec"`

	// Status is what is on offer now.
	// +kubebuilder:default={"observedGeneration":-1}
	// +optional
	Status FlavorStatus `json:"status,omitzero"`
}

// FlavorSpec is what to lend, to whom, and at what price. A change leaves
// contracts that were already accepted as they are.
type FlavorSpec struct {
	// NodeSelector selects the nodes to lend. Empty or absent, it selects every
	// node. Only those count that are ready, schedulable and untainted, and a node
	// with GPUs counts only if limit names them.
	// +optional
	NodeSelector *metav1.LabelSelector `json:"nodeSelector,omitempty"`

	// Limit is the most that is lent of each resource that it names, over all
	// contracts. Of cpu, memory, pods and ephemeral-storage, all that is free is on
	// offer unless it names them. Any other resource is on offer only if it does.
	// +kubebuilder:validation:MaxProperties=16
	// +optional
	Limit corev1.ResourceList `json:"limit,omitempty"`

	// Partition says into which pieces the offer may be cut.
	// +optional
	Partition Partition `json:"partition,omitzero"`

	// Price is for each CPU. Absent, the capacity is free of charge.
	// +optional
	Price *Price `json:"price,omitempty"`

	// BuyerSelector selects who may see and buy the offer, by the labels of the
	// buyer's Spoke on the hub. Empty or absent, it selects every cluster.
	// +optional
	BuyerSelector *metav1.LabelSelector `json:"buyerSelector,omitempty"`

	// MaxDuration is how far ahead a contract may run when it is bought or
	// extended. Absent, there is no bound.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,6}([.][0-9]+)?(ms|s|m|h))+$') && duration(self) >= duration('1s') && duration(self) <= duration('87600h')",message="maxDuration must be between 1s and 87600h, written like 90s, 10m or 1h30m; there is no unit for days"
	// +optional
	MaxDuration *metav1.Duration `json:"maxDuration,omitempty"`

	// Notice is how long a contract runs on after its Allocation is deleted. Absent,
	// it is one hour.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,6}([.][0-9]+)?(ms|s|m|h))+$') && duration(self) >= duration('0s') && duration(self) <= duration('8760h')",message="notice must be between 0s and 8760h, written like 90s, 10m or 1h30m; there is no unit for days"
	// +optional
	Notice *metav1.Duration `json:"notice,omitempty"`
}

// FlavorStatus is what is on offer now.
type FlavorStatus struct {
	Offer `json:",inline"`

	// Lent is what the Flavor's live Allocations hold.
	// +optional
	Lent corev1.ResourceList `json:"lent,omitempty"`

	// ObservedGeneration is the generation that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// Conditions are Ready, Reconciling and Stalled, as kstatus reads them.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// FlavorList is a list of Flavors.
// +kubebuilder:object:root=true
type FlavorList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Flavor `json:"items"`
}

func init() { register(&Flavor{}, &FlavorList{}) }

// GetConditions returns the status's conditions.
func (in *Flavor) GetConditions() []metav1.Condition { return in.Status.Conditions }

// SetConditions replaces the status's conditions.
func (in *Flavor) SetConditions(c []metav1.Condition) { in.Status.Conditions = c }
