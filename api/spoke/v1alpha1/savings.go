package v1alpha1

import "k8s.io/apimachinery/pkg/api/resource"

// Savings sums up a rule's Recommendations.
type Savings struct {
	// CPU is what following the advice would free.
	CPU resource.Quantity `json:"cpu"`
}
