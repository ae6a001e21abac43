package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// RecommendationRule says which workloads to advise on.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster,categories=hubward
type RecommendationRule struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is what to look at.
	Spec RecommendationRuleSpec `json:"spec"`

	// Status is the last run.
	// +kubebuilder:default={"observedGeneration":-1}
	// +optional
	Status RecommendationRuleStatus `json:"status,omitzero"`
}

// RecommendationRuleSpec is what to look at.
type RecommendationRuleSpec struct {
	// RunInterval is the time between two runs.
	// +optional
	RunInterval string `json:"runInterval,omitempty"`
}

// RecommendationRuleStatus is the last run.
type RecommendationRuleStatus struct {
	Status `json:",inline"`

	// Savings sums up the last complete run.
	// +optional
	Savings *Savings `json:"savings,omitempty"`
}

// RecommendationRuleList is a list of RecommendationRules.
// +kubebuilder:object:root=true
type RecommendationRuleList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []RecommendationRule `json:"items"`
}

// GetConditions returns the status's conditions.
func (in *RecommendationRule) GetConditions() []metav1.Condition { return in.Status.Conditions }

// SetConditions replaces the status's conditions.
func (in *RecommendationRule) SetConditions(c []metav1.Condition) { in.Status.Conditions = c }

// GetStatus returns the part of the status that every deliverable kind has.
func (in *RecommendationRule) GetStatus() *Status { return &in.Status.Status }
