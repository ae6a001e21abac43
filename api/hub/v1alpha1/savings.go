package v1alpha1

import "k8s.io/apimachinery/pkg/api/resource"

// Savings sums up the Recommendations of a policy's clusters.
type Savings struct {
	// CPU is what following the advice would free.
	CPU resource.Quantity `json:"cpu"`
}
