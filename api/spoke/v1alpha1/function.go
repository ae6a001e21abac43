package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Function runs a Pulsar function.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=hubward
type Function struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is what to run.
	Spec FunctionSpec `json:"spec"`

	// Status is how far it has got.
	// +kubebuilder:default={"observedGeneration":-1}
	// +optional
	Status FunctionStatus `json:"status,omitzero"`
}

// FunctionSpec is what to run.
type FunctionSpec struct {
	// Image holds the function and its runtime.
	// +optional
	Image string `json:"image,omitempty"`
}

// FunctionStatus is how far a Function has got.
type FunctionStatus struct {
	Status `json:",inline"`
}

// FunctionList is a list of Functions.
// +kubebuilder:object:root=true
type FunctionList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Function `json:"items"`
}

// GetConditions returns the status's conditions.
func (in *Function) GetConditions() []metav1.Condition { return in.Status.Conditions }

// SetConditions replaces the status's conditions.
func (in *Function) SetConditions(c []metav1.Condition) { in.Status.Conditions = c }

// GetStatus returns the part of the status that every deliverable kind has.
func (in *Function) GetStatus() *Status { return &in.Status.Status }
