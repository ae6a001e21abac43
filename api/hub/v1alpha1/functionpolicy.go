package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
)

// FunctionPolicy places a Function of the same name and namespace on clusters.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=fnpol,categories=hubward
// +kubebuilder:printcolumn:name="Selected",type=integer,JSONPath=`.status.clusters.selected`
// +kubebuilder:printcolumn:name="Failed",type=integer,JSONPath=`.status.clusters.failed`
// +kubebuilder:printcolumn:name="Replicas",type=integer,JSONPath=`.status.replicas.ready`
// +kubebuilder:printcolumn:name="Revision",type=string,JSONPath=`.status.revision`,priority=1
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type FunctionPolicy struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is the template, and where it goes.
	Spec FunctionPolicySpec `json:"spec"`

	// Status is how far the fleet has got.
	// +kubebuilder:default={"observedGeneration":-1}
	// +optional
	Status PolicyStatus `json:"status,omitzero"`
}

// FunctionPolicySpec is a Function's spec, and where it goes.
type FunctionPolicySpec struct {
	PolicySpec `json:",inline"`
	SiteSpec   `json:",inline"`

	// Template is the spec of the Function that each cluster gets.
	Template spokev1.FunctionSpec `json:"template"`
}

// FunctionPolicyList is a list of FunctionPolicies.
// +kubebuilder:object:root=true
type FunctionPolicyList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []FunctionPolicy `json:"items"`
}

func init() { register(&FunctionPolicy{}, &FunctionPolicyList{}) }

// GetConditions returns the status's conditions.
func (in *FunctionPolicy) GetConditions() []metav1.Condition { return in.Status.Conditions }

// SetConditions replaces the status's conditions.
func (in *FunctionPolicy) SetConditions(c []metav1.Condition) { in.Status.Conditions = c }

// GetPolicySpec returns the part of the spec that every policy has.
func (in *FunctionPolicy) GetPolicySpec() *PolicySpec { return &in.Spec.PolicySpec }

// GetPolicyStatus returns the status.
func (in *FunctionPolicy) GetPolicyStatus() *PolicyStatus { return &in.Status }

// GetSiteSpec returns the part of the spec that every namespaced policy has.
func (in *FunctionPolicy) GetSiteSpec() *SiteSpec { return &in.Spec.SiteSpec }
