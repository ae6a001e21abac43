package v1alpha1

import spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"

// Savings sums up the Recommendations of a policy's clusters.
type Savings struct {
	spokev1.Totals `json:",inline"`

	// ClustersWithoutData counts the selected clusters that have not completed a
	// run, or have too little history for every target. It also counts those that
	// are offline or paused, or whose last run failed. The totals leave those out.
	ClustersWithoutData int32 `json:"clustersWithoutData"`

	// Largest are the fleet's ten targets that free most.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=10
	// +optional
	Largest []Saving `json:"largest,omitempty"`
}

// Saving is what one Recommendation on one cluster frees.
type Saving struct {
	// Cluster is the Spoke's name.
	Cluster string `json:"cluster"`

	spokev1.Saving `json:",inline"`
}
