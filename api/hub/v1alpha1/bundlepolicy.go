package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
)

// BundlePolicy places a Bundle of the same name and namespace on clusters.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=bunpol,categories=hubward
// +kubebuilder:printcolumn:name="Selected",type=integer,JSONPath=`.status.clusters.selected`
// +kubebuilder:printcolumn:name="Failed",type=integer,JSONPath=`.status.clusters.failed`
// +kubebuilder:printcolumn:name="Revision",type=string,JSONPath=`.status.revision`,priority=1
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type BundlePolicy struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is the template, and where it goes.
	Spec BundlePolicySpec `json:"spec"`

	// Status is how far the fleet has got.
	// +kubebuilder:default={"observedGeneration":-1}
	// +optional
	Status PolicyStatus `json:"status,omitzero"`
}

// BundlePolicySpec is a Bundle's spec, and where it goes.
type BundlePolicySpec struct {
	PolicySpec `json:",inline"`
	SiteSpec   `json:",inline"`

	// Template is the spec of the Bundle that each cluster gets.
	Template spokev1.BundleSpec `json:"template"`
}

// BundlePolicyList is a list of BundlePolicies.
// +kubebuilder:object:root=true
type BundlePolicyList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []BundlePolicy `json:"items"`
}

func init() { register(&BundlePolicy{}, &BundlePolicyList{}) }

// GetConditions returns the status's conditions.
func (in *BundlePolicy) GetConditions() []metav1.Condition { return in.Status.Conditions }

// SetConditions replaces the status's conditions.
func (in *BundlePolicy) SetConditions(c []metav1.Condition) { in.Status.Conditions = c }

// GetPolicySpec returns the part of the spec that every policy has.
func (in *BundlePolicy) GetPolicySpec() *PolicySpec { return &in.Spec.PolicySpec }

// GetPolicyStatus returns the status.
func (in *BundlePolicy) GetPolicyStatus() *PolicyStatus { return &in.Status }

// GetSiteSpec returns the part of the spec that every namespaced policy has.
func (in *BundlePolicy) GetSiteSpec() *SiteSpec { return &in.Spec.SiteSpec }
