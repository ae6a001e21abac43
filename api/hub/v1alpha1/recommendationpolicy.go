package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
)

// RecommendationPolicy places a RecommendationRule of the same name on clusters.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster,shortName=recpol,categories=hubward
// +kubebuilder:printcolumn:name="Selected",type=integer,JSONPath=`.status.clusters.selected`
// +kubebuilder:printcolumn:name="Failed",type=integer,JSONPath=`.status.clusters.failed`
// +kubebuilder:printcolumn:name="Frees CPU",type=string,JSONPath=`.status.savings.free.cpu`
// +kubebuilder:printcolumn:name="Frees memory",type=string,JSONPath=`.status.savings.free.memory`
// +kubebuilder:printcolumn:name="At risk",type=integer,JSONPath=`.status.savings.atRisk`
// +kubebuilder:printcolumn:name="Revision",type=string,JSONPath=`.status.revision`,priority=1
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type RecommendationPolicy struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is the template, and where it goes.
	Spec RecommendationPolicySpec `json:"spec"`

	// Status is how far the fleet has got.
	// +kubebuilder:default={"observedGeneration":-1}
	// +optional
	Status PolicyStatus `json:"status,omitzero"`
}

// RecommendationPolicySpec is a RecommendationRule's spec, and where it goes.
// +kubebuilder:validation:XValidation:rule="!has(self.placement.contracts) || size(self.placement.contracts) == 0",message="only a FunctionPolicy or a BundlePolicy can be placed by placement.contracts"
type RecommendationPolicySpec struct {
	PolicySpec `json:",inline"`

	// Template is the spec of the RecommendationRule that each cluster gets.
	Template spokev1.RecommendationRuleSpec `json:"template"`
}

// RecommendationPolicyList is a list of RecommendationPolicies.
// +kubebuilder:object:root=true
type RecommendationPolicyList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []RecommendationPolicy `json:"items"`
}

func init() { register(&RecommendationPolicy{}, &RecommendationPolicyList{}) }

// GetConditions returns the status's conditions.
func (in *RecommendationPolicy) GetConditions() []metav1.Condition { return in.Status.Conditions }

// SetConditions replaces the status's conditions.
func (in *RecommendationPolicy) SetConditions(c []metav1.Condition) { in.Status.Conditions = c }

// GetPolicySpec returns the part of the spec that every policy has.
func (in *RecommendationPolicy) GetPolicySpec() *PolicySpec { return &in.Spec.PolicySpec }

// GetPolicyStatus returns the status.
func (in *RecommendationPolicy) GetPolicyStatus() *PolicyStatus { return &in.Status }
