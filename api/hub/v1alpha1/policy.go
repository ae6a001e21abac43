package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
)

// Policy is a kind that places a template on clusters.
// +kubebuilder:object:generate=false
type Policy interface {
	metav1.Object
	runtime.Object
	GetConditions() []metav1.Condition
	SetConditions([]metav1.Condition)
	GetPolicySpec() *PolicySpec
	GetPolicyStatus() *PolicyStatus
}

// PolicySpec is the part of a spec that every policy has.
type PolicySpec struct {
	// Placement selects the clusters that get the template.
	Placement Placement `json:"placement"`

	// Overrides patch the template for some clusters, in this order.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=100
	// +optional
	Overrides []Override `json:"overrides,omitempty"`

	// Rollout takes each new revision through the fleet in stages. Absent, it
	// goes everywhere at once.
	// +optional
	Rollout *Rollout `json:"rollout,omitempty"`

	// RevisionHistoryLimit is how many earlier revisions are kept. The last
	// good one is kept in any case. Absent, it is 10.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=100
	// +optional
	RevisionHistoryLimit *int32 `json:"revisionHistoryLimit,omitempty"`

	// Brake replaces the hub's thresholds for a withdrawal or a relabelling that
	// must be confirmed.
	// +optional
	Brake *Brake `json:"brake,omitempty"`

	// Protect refuses the policy's deletion.
	// +optional
	Protect bool `json:"protect,omitempty"`

	// DeletionPolicy says what becomes of the delivered objects when the
	// policy is deleted: Withdraw removes them, and Orphan leaves them.
	// +kubebuilder:default=Withdraw
	// +optional
	DeletionPolicy DeletionPolicy `json:"deletionPolicy,omitempty"`

	// Suspend freezes the policy: every cluster keeps what it has.
	// +optional
	Suspend bool `json:"suspend,omitempty"`

	// Urgent lets the policy's changes ignore maintenance windows.
	// +optional
	Urgent bool `json:"urgent,omitempty"`
}

// Placement selects the union of its fields. A namespaced policy selects only among the clusters
// that its namespace's ClusterGrants give it.
// +kubebuilder:validation:XValidation:rule="!has(self.pick) || has(self.clusterSelector) || (has(self.clusterNames) && size(self.clusterNames) > 0)",message="pick chooses among the clusters of clusterSelector and clusterNames, so set one of them"
// +kubebuilder:validation:XValidation:rule="has(self.clusterSelector) || (has(self.clusterNames) && size(self.clusterNames) > 0) || (has(self.contracts) && size(self.contracts) > 0)",message="set clusterSelector or clusterNames; clusterSelector: {} selects every cluster"
type Placement struct {
	// ClusterSelector selects Spokes by their labels on the hub. {} selects
	// every cluster.
	// +optional
	ClusterSelector *metav1.LabelSelector `json:"clusterSelector,omitempty"`

	// ClusterNames selects Spokes by name.
	// +listType=set
	// +kubebuilder:validation:MaxItems=5000
	// +kubebuilder:validation:items:MaxLength=253
	// +kubebuilder:validation:items:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
	// +optional
	ClusterNames []string `json:"clusterNames,omitempty"`

	// Contracts also runs a FunctionPolicy or a BundlePolicy in the namespaces that were bought
	// under these Contracts, each of which counts as one more cluster. The buyer
	// must list the policy's namespace in functionNamespaces. An item of the form
	// cluster/namespace/name follows that Solver from one contract to the next.
	// +listType=set
	// +kubebuilder:validation:MaxItems=500
	// +kubebuilder:validation:items:MaxLength=571
	// +kubebuilder:validation:items:Pattern=`^([a-z0-9]([-a-z0-9]{0,53}[a-z0-9])?|[a-z0-9][-.a-z0-9]*/[a-z0-9][-a-z0-9]*/[a-z0-9][-.a-z0-9]*)$`
	// +optional
	Contracts []string `json:"contracts,omitempty"`

	// Pick gives the policy to only some of the selected clusters. Contracts come on top of those.
	// +optional
	Pick *Pick `json:"pick,omitempty"`
}

// Override patches the template for the union of the clusters that it selects.
// +kubebuilder:validation:XValidation:rule="has(self.clusterSelector) || (has(self.clusterNames) && size(self.clusterNames) > 0)",message="set clusterSelector or clusterNames; clusterSelector: {} selects every cluster"
type Override struct {
	// ClusterSelector selects Spokes by their labels on the hub.
	// +optional
	ClusterSelector *metav1.LabelSelector `json:"clusterSelector,omitempty"`

	// ClusterNames selects Spokes by name.
	// +listType=set
	// +kubebuilder:validation:MaxItems=5000
	// +kubebuilder:validation:items:MaxLength=253
	// +kubebuilder:validation:items:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
	// +optional
	ClusterNames []string `json:"clusterNames,omitempty"`

	// Patch is a strategic merge patch of the template. Registries, profiles,
	// recommenders and patches merge by name.
	// +kubebuilder:pruning:PreserveUnknownFields
	Patch runtime.RawExtension `json:"patch"`
}

// Brake says which changes wait for a confirmation: an edit that withdraws a policy from
// more clusters than both thresholds, and labels that withdraw or alter it on that many.
type Brake struct {
	// Percent is a share of the policy's clusters. 100 turns the brake off.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=100
	// +optional
	Percent *int32 `json:"percent,omitempty"`

	// Clusters is a number of clusters.
	// +kubebuilder:validation:Minimum=0
	// +optional
	Clusters *int32 `json:"clusters,omitempty"`
}

// HeldWithdrawal is a withdrawal that waits for a confirmation.
type HeldWithdrawal struct {
	// ID is the value of the annotation that confirms it.
	// +optional
	ID string `json:"id,omitempty"`

	// ByGrants is true if the namespace's ClusterGrants have changed.
	// +optional
	ByGrants bool `json:"byGrants,omitempty"`

	// Clusters is how many clusters would lose the policy.
	Clusters int32 `json:"clusters"`

	// Of is how many have it.
	Of int32 `json:"of"`
}

// HeldRelabel is a change of Spokes' labels that waits for a confirmation.
type HeldRelabel struct {
	// ID is the value of the annotation that confirms it.
	ID string `json:"id"`

	// Clusters is how many clusters still get the policy by their earlier labels.
	Clusters int32 `json:"clusters"`

	// Examples names up to three of them, each with its changed labels.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=3
	Examples []string `json:"examples"`
}

// DeletionPolicy says what becomes of a deleted policy's objects.
// +kubebuilder:validation:Enum=Withdraw;Orphan
type DeletionPolicy string

// The deletion policies.
const (
	DeletionWithdraw DeletionPolicy = "Withdraw"
	DeletionOrphan   DeletionPolicy = "Orphan"
)

// PolicyStatus is the status of every policy. Its size does not depend on the
// fleet's.
type PolicyStatus struct {
	// ObservedGeneration is the generation that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// ClearedGeneration is the generation whose placement the leader has
	// cleared. Until it is the current one, nothing is withdrawn.
	// +optional
	ClearedGeneration int64 `json:"clearedGeneration,omitempty"`

	// ClearedPlacement identifies the placement of that generation.
	// +optional
	ClearedPlacement string `json:"clearedPlacement,omitempty"`

	// ClearedGrants identifies the version of each ClusterGrant under which it was cleared.
	// +optional
	ClearedGrants map[string]string `json:"clearedGrants,omitempty"`

	Picks `json:",inline"`

	// HeldWithdrawal is set while the brake holds this generation's withdrawal.
	// +optional
	HeldWithdrawal *HeldWithdrawal `json:"heldWithdrawal,omitempty"`

	// HeldRelabel is set while the brake keeps new labels of Spokes from this policy.
	// +optional
	HeldRelabel *HeldRelabel `json:"heldRelabel,omitempty"`

	// Revision identifies the template with its overrides and, under a rollout, the
	// content of its Secrets and ConfigMaps.
	// +optional
	Revision string `json:"revision,omitempty"`

	// Rollout is how far this revision has got.
	// +optional
	Rollout *RolloutStatus `json:"rollout,omitempty"`

	// Clusters counts the selected clusters.
	// +optional
	Clusters *ClusterCount `json:"clusters,omitempty"`

	// Nodes counts the nodes of the clusters that hold this revision, by
	// container runtime.
	// +listType=map
	// +listMapKey=runtime
	// +optional
	Nodes []spokev1.NodeCount `json:"nodes,omitempty"`

	// Replicas counts a FunctionPolicy's pods, on the clusters that hold this
	// revision.
	// +optional
	Replicas *ReplicaCount `json:"replicas,omitempty"`

	// Savings sums up a RecommendationPolicy's advice.
	// +optional
	Savings *Savings `json:"savings,omitempty"`

	// Problems names up to ten causes, failures first.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=10
	// +optional
	Problems []Problem `json:"problems,omitempty"`

	// Conditions are Ready, Reconciling and Stalled, as kstatus reads them.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// ClusterCount counts a policy's clusters. Ready, Progressing, Waiting, Failed and
// Unreachable add up to Selected.
type ClusterCount struct {
	// Selected is the number of clusters that the placement selects, or has picked.
	Selected int32 `json:"selected"`

	// Ready clusters last reported ready for exactly what they should hold,
	// whether or not they are connected now.
	Ready int32 `json:"ready"`

	// Progressing clusters are on their way.
	Progressing int32 `json:"progressing"`

	// Waiting clusters are held back on purpose: the rollout does not call for
	// this revision there, its maintenance window is closed, the policy is
	// suspended, or the cluster's owner has paused the object.
	Waiting int32 `json:"waiting"`

	// Failed clusters cannot get there until something changes.
	Failed int32 `json:"failed"`

	// Unreachable clusters are offline, and lack what they should hold.
	Unreachable int32 `json:"unreachable"`

	// Leaving clusters are no longer selected or picked, and keep the policy until their maintenance
	// window opens, or their replacement is ready.
	// +optional
	Leaving int32 `json:"leaving,omitempty"`
}

// ReplicaCount counts pods across the fleet.
type ReplicaCount struct {
	// Desired is how many should run.
	Desired int32 `json:"desired"`

	// Ready is how many are ready.
	Ready int32 `json:"ready"`
}

// Problem is one cause for a cluster or node not being ready.
type Problem struct {
	// Cluster is the Spoke's name.
	Cluster string `json:"cluster"`

	Cause `json:",inline"`
}

// Cause says what is wrong on a cluster.
type Cause struct {
	// Node is the node's name, where the cause lies on one.
	// +optional
	Node string `json:"node,omitempty"`

	// Reason is the cause in one word, for machines.
	Reason string `json:"reason"`

	// Message is the cause and the fix, for people.
	// +optional
	Message string `json:"message,omitempty"`
}
