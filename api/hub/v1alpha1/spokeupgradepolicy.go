package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
)

// SpokeUpgradePolicy places a SpokeUpgrade of the same name on clusters.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster,shortName=uppol,categories=hubward
// +kubebuilder:printcolumn:name="Version",type=string,JSONPath=`.spec.template.version`
// +kubebuilder:printcolumn:name="Selected",type=integer,JSONPath=`.status.clusters.selected`
// +kubebuilder:printcolumn:name="Failed",type=integer,JSONPath=`.status.clusters.failed`
// +kubebuilder:printcolumn:name="Revision",type=string,JSONPath=`.status.revision`,priority=1
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type SpokeUpgradePolicy struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is the template, and where it goes.
	Spec SpokeUpgradePolicySpec `json:"spec"`

	// Status is how far the fleet has got.
	// +kubebuilder:default={"observedGeneration":-1}
	// +optional
	Status PolicyStatus `json:"status,omitzero"`
}

// SpokeUpgradePolicySpec is a SpokeUpgrade's spec, and where it goes.
// +kubebuilder:validation:XValidation:rule="!has(self.placement.contracts) || size(self.placement.contracts) == 0",message="only a FunctionPolicy or a BundlePolicy can be placed by placement.contracts"
type SpokeUpgradePolicySpec struct {
	PolicySpec `json:",inline"`

	// Template is the spec of the SpokeUpgrade that each cluster gets.
	Template spokev1.SpokeUpgradeSpec `json:"template"`
}

// SpokeUpgradePolicyList is a list of SpokeUpgradePolicies.
// +kubebuilder:object:root=true
type SpokeUpgradePolicyList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []SpokeUpgradePolicy `json:"items"`
}

func init() { register(&SpokeUpgradePolicy{}, &SpokeUpgradePolicyList{}) }

// GetConditions returns the status's conditions.
func (in *SpokeUpgradePolicy) GetConditions() []metav1.Condition { return in.Status.Conditions }

// SetConditions replaces the status's conditions.
func (in *SpokeUpgradePolicy) SetConditions(c []metav1.Condition) { in.Status.Conditions = c }

// GetPolicySpec returns the part of the spec that every policy has.
func (in *SpokeUpgradePolicy) GetPolicySpec() *PolicySpec { return &in.Spec.PolicySpec }

// GetPolicyStatus returns the status.
func (in *SpokeUpgradePolicy) GetPolicyStatus() *PolicyStatus { return &in.Status }
