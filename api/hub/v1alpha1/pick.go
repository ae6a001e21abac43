package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// MaxPicked bounds Pick.Count, and each list in a PickStatus.
const MaxPicked = 500

// Pick chooses some of the selected clusters. A cluster stays picked until it is no longer
// selected, is drained, or fails over. A better cluster or new capacity moves nothing.
type Pick struct {
	// Count is how many clusters get the policy.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=500
	Count int32 `json:"count"`

	// SpreadBy is the key of a label of the Spokes. The picks are spread as evenly as
	// possible over its values, and a cluster that lacks it is not picked.
	// +kubebuilder:validation:MaxLength=317
	// +kubebuilder:validation:XValidation:rule="self.matches('^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$')",message="must be the key of one label, such as region"
	// +optional
	SpreadBy string `json:"spreadBy,omitempty"`

	// Requires is what must be free on a cluster, such as cpu, memory or nvidia.com/gpu.
	// +kubebuilder:validation:MaxProperties=16
	// +kubebuilder:validation:XValidation:rule="self.all(k, k in ['cpu', 'memory', 'pods', 'ephemeral-storage'] || k.startsWith('hugepages-') || k.contains('/'))",message="takes cpu, memory, pods, ephemeral-storage, hugepages-SIZE, and extended resources such as nvidia.com/gpu"
	// +optional
	Requires corev1.ResourceList `json:"requires,omitempty"`

	// Architecture rules out the clusters that have no node of it, such as arm64.
	// +kubebuilder:validation:MaxLength=63
	// +optional
	Architecture string `json:"architecture,omitempty"`

	// Prefer ranks the clusters by the sum of the weights that select them. Among equals,
	// the one with the most room is picked.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=20
	// +optional
	Prefer []Preference `json:"prefer,omitempty"`

	// FailoverAfter replaces a cluster that has been offline for this long, or on which a
	// revision that works elsewhere has been failed for this long. Absent, it stays picked.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,6}(h|m|s))+$') && duration(self) > duration('0s')",message="must be a positive duration in hours, minutes or seconds, such as 5m"
	// +optional
	FailoverAfter *metav1.Duration `json:"failoverAfter,omitempty"`
}

// Preference ranks some clusters above the others, or below them.
type Preference struct {
	// Weight is negative for clusters to avoid.
	// +kubebuilder:validation:Minimum=-1000
	// +kubebuilder:validation:Maximum=1000
	Weight int32 `json:"weight"`

	// ClusterSelector selects Spokes by their labels on the hub.
	ClusterSelector metav1.LabelSelector `json:"clusterSelector"`
}

// Picks are the hub's decision for a policy that has placement.pick.
type Picks struct {
	// Picked names the clusters that get the policy, in order.
	// +listType=atomic
	// +optional
	Picked []string `json:"picked,omitempty"`

	// Pick has the grounds for that, and the moves that are under way.
	// +optional
	Pick *PickStatus `json:"pick,omitempty"`
}

// PickStatus has the grounds for a policy's picks, and the moves that are under way.
type PickStatus struct {
	// Clusters has an item for each picked cluster.
	// +listType=atomic
	// +optional
	Clusters []PickedCluster `json:"clusters,omitempty"`

	// Leaving has up to 500 clusters that are no longer picked, and still have a copy.
	// +listType=atomic
	// +optional
	Leaving []LeavingCluster `json:"leaving,omitempty"`

	// Recovering is true while the hub looks for clusters that have the policy already.
	// +optional
	Recovering bool `json:"recovering,omitempty"`

	// Restored is true if the policy came from a backup, until every selected cluster has reported.
	// +optional
	Restored bool `json:"restored,omitempty"`

	// Extra is how many clusters are picked beyond the count, because they had a copy after a restore.
	// +optional
	Extra int32 `json:"extra,omitempty"`

	// Problem says why too few clusters are picked, or why one is not replaced.
	// +optional
	Problem *Cause `json:"problem,omitempty"`

	// RuledOut counts the selected clusters that could not be picked, each under the first
	// filter that it failed. It is set only while no cluster fits.
	// +listType=atomic
	// +optional
	RuledOut []RuledOut `json:"ruledOut,omitempty"`
}

// PickedCluster is one of a policy's picks.
type PickedCluster struct {
	// Name is the Spoke's.
	Name string `json:"name"`

	// Why has the grounds on which it was picked.
	Why string `json:"why"`

	// At is when it was picked.
	At metav1.Time `json:"at"`

	// FailedSince is set, under failoverAfter, while a revision is failed there that works elsewhere.
	// +optional
	FailedSince *metav1.MicroTime `json:"failedSince,omitempty"`
}

// LeavingCluster keeps its copy until the one that replaces it is Ready.
type LeavingCluster struct {
	// Name is the Spoke's.
	Name string `json:"name"`

	// Cause says why it is no longer picked.
	Cause MoveCause `json:"cause"`

	// Since is when it lost its pick.
	Since metav1.Time `json:"since"`

	// ReplacedBy is the cluster that was picked in its place. Without one, it waits for all picks.
	// +optional
	ReplacedBy string `json:"replacedBy,omitempty"`

	// Withdraw is true once the copy may go.
	// +optional
	Withdraw bool `json:"withdraw,omitempty"`
}

// MoveCause says why a cluster is no longer picked.
// +kubebuilder:validation:Enum=Offline;Failed;Drained;Deselected;Ungranted;Surplus
type MoveCause string

// The causes of a move. A Surplus cluster has a copy beyond the count.
const (
	MoveOffline    MoveCause = "Offline"
	MoveFailed     MoveCause = "Failed"
	MoveDrained    MoveCause = "Drained"
	MoveDeselected MoveCause = "Deselected"
	MoveUngranted  MoveCause = "Ungranted"
	MoveSurplus    MoveCause = "Surplus"
)

// RuledOut counts the clusters that one filter has ruled out.
type RuledOut struct {
	// Filter is what those clusters have or lack, such as "with too little free cpu".
	Filter string `json:"filter"`

	// Clusters is how many there are.
	Clusters int32 `json:"clusters"`
}

// Capacity is what a cluster says of its nodes. Amounts leave out the nodes that take no
// new pods. Of a tainted node, only the extended resources count.
type Capacity struct {
	// Nodes is how many it has.
	Nodes int32 `json:"nodes"`

	// Architectures are those of the nodes that take pods.
	// +listType=atomic
	// +optional
	Architectures []string `json:"architectures,omitempty"`

	// Allocatable is what the nodes have for pods.
	// +optional
	Allocatable corev1.ResourceList `json:"allocatable,omitempty"`

	// Free is Allocatable less the pods' requests, rounded down by at most a sixteenth.
	// +optional
	Free corev1.ResourceList `json:"free,omitempty"`
}
