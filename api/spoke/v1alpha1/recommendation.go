package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The labels of a Recommendation, besides its target's own. A name that is too
// long for a label is cut, and ends in a hash.
const (
	RuleLabel        = "hubward.dev/rule"
	RecommenderLabel = "hubward.dev/recommender"
	TargetKindLabel  = "hubward.dev/target-kind"
	TargetNameLabel  = "hubward.dev/target-name"
	ActionLabel      = "hubward.dev/action"
)

// Recommendation is one recommender's advice on one object. The spoke writes it
// whole, in its target's namespace, or in the spoke's if the target has none.
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=rec
// +kubebuilder:printcolumn:name="Kind",type=string,JSONPath=`.spec.targetRef.kind`
// +kubebuilder:printcolumn:name="Target",type=string,JSONPath=`.spec.targetRef.name`
// +kubebuilder:printcolumn:name="Recommender",type=string,JSONPath=`.spec.recommender`
// +kubebuilder:printcolumn:name="Action",type=string,JSONPath=`.status.action`
// +kubebuilder:printcolumn:name="Frees CPU",type=string,JSONPath=`.status.saving.cpu`
// +kubebuilder:printcolumn:name="Frees memory",type=string,JSONPath=`.status.saving.memory`
// +kubebuilder:printcolumn:name="Adoption",type=string,JSONPath=`.status.adoption.phase`
// +kubebuilder:printcolumn:name="Run",type=integer,JSONPath=`.status.runNumber`
// +kubebuilder:printcolumn:name="Evidence",type=string,JSONPath=`.status.evidence`,priority=1
// +kubebuilder:printcolumn:name="Error",type=string,JSONPath=`.status.error`,priority=1
type Recommendation struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is what the advice is about.
	Spec RecommendationSpec `json:"spec"`

	// Status is the advice.
	// +optional
	Status RecommendationStatus `json:"status,omitzero"`
}

// RecommendationSpec is what a piece of advice is about.
type RecommendationSpec struct {
	// Rule is the name of the RecommendationRule.
	Rule string `json:"rule"`

	// Recommender is the kind of advice.
	Recommender RecommenderName `json:"recommender"`

	// TargetRef is the object advised on.
	TargetRef TargetReference `json:"targetRef"`
}

// TargetReference names an object.
type TargetReference struct {
	// APIVersion is the object's group and version.
	APIVersion string `json:"apiVersion"`

	// Kind is the object's kind.
	Kind string `json:"kind"`

	// Namespace is absent for a Node or a PersistentVolume.
	// +optional
	Namespace string `json:"namespace,omitempty"`

	// Name is the object's name.
	Name string `json:"name"`
}

// RecommendationStatus is a piece of advice, and what became of it.
type RecommendationStatus struct {
	Advice `json:",inline"`

	// RunNumber is the rule's run that gave the advice.
	// +optional
	RunNumber int64 `json:"runNumber,omitempty"`

	// Time is when it did.
	// +optional
	Time metav1.Time `json:"time,omitzero"`

	// Error says why a later run could not renew the advice.
	// +optional
	Error string `json:"error,omitempty"`

	// Adoption says whether advice of this kind was followed.
	// +optional
	Adoption *AdoptionStatus `json:"adoption,omitempty"`
}

// Advice is what a recommender concludes.
type Advice struct {
	// Action is what to do.
	// +optional
	Action Action `json:"action,omitempty"`

	// Evidence is why, in a sentence for each finding.
	// +optional
	Evidence string `json:"evidence,omitempty"`

	// Current are the values that the advice was made for.
	// +optional
	Current Values `json:"current,omitzero"`

	// Advised are the values to have. One that is within the rule's tolerance
	// stands as it is.
	// +optional
	Advised Values `json:"advised,omitzero"`

	// Saving is what the action frees, over all replicas. A negative amount is
	// what it takes.
	// +optional
	Saving corev1.ResourceList `json:"saving,omitempty"`

	// AtRisk is true if the target uses more than it requests, or was OOM-killed
	// and has not been given more since.
	// +optional
	AtRisk bool `json:"atRisk,omitempty"`

	// Backtests show, for each container, how the Resource recommender's method
	// would have fared.
	// +listType=atomic
	// +optional
	Backtests []Backtest `json:"backtests,omitempty"`

	// Patch carries out the action. For Delete, it is a step short of that.
	// +optional
	Patch *Patch `json:"patch,omitempty"`

	// Manifest is the object to create, for `kubectl apply`.
	// +optional
	Manifest string `json:"manifest,omitempty"`

	// Bundle is set if a bundle applies the object to patch, and would revert the
	// patch. It has the same change as a patch of that bundle.
	// +optional
	Bundle *BundleChange `json:"bundle,omitempty"`

	// UnusedSince is the time from which a Node, PersistentVolume or Service has been
	// found unused. Its removal is advised once the setting unused-for has passed.
	// +optional
	UnusedSince *metav1.Time `json:"unusedSince,omitempty"`
}

// BundleChange is advice as a change to the bundle that applies its target.
type BundleChange struct {
	// Source is the policy on the hub, or the bundle itself if it was applied by hand.
	Source TargetReference `json:"source"`

	// Cluster is the name that the policy's override must select. It is absent
	// for a bundle that was applied by hand.
	// +optional
	Cluster string `json:"cluster,omitempty"`

	// Patch is the item to add to the bundle's patches.
	Patch BundlePatch `json:"patch"`

	// After names the bundle's other patches, which must come first.
	// +listType=atomic
	// +optional
	After []string `json:"after,omitempty"`
}

// Action is what a Recommendation says to do.
// +kubebuilder:validation:Enum=None;NoData;Patch;Create;Delete
type Action string

// The actions. NoData means that there is too little history to tell.
const (
	ActionNone   Action = "None"
	ActionNoData Action = "NoData"
	ActionPatch  Action = "Patch"
	ActionCreate Action = "Create"
	ActionDelete Action = "Delete"
)

// Values are the parts of a target that advice is about.
type Values struct {
	// Containers are the pod template's, sidecars included.
	// +listType=atomic
	// +optional
	Containers []ContainerValues `json:"containers,omitempty"`

	// Replicas is absent where something else decides it.
	// +optional
	Replicas *int32 `json:"replicas,omitempty"`

	// Autoscaler is the workload's HorizontalPodAutoscaler.
	// +optional
	Autoscaler *AutoscalerValues `json:"autoscaler,omitempty"`

	// Capacity is what a Node, PersistentVolume or Service takes up.
	// +optional
	Capacity corev1.ResourceList `json:"capacity,omitempty"`
}

// ContainerValues are a container's CPU and memory.
type ContainerValues struct {
	// Name is the container's name.
	Name string `json:"name"`

	// Requests are what the scheduler sets aside.
	// +optional
	Requests corev1.ResourceList `json:"requests,omitempty"`

	// Limits are where it is throttled or killed.
	// +optional
	Limits corev1.ResourceList `json:"limits,omitempty"`
}

// AutoscalerValues are the bounds and target of a HorizontalPodAutoscaler.
type AutoscalerValues struct {
	// MinReplicas is the fewest replicas.
	MinReplicas int32 `json:"minReplicas"`

	// MaxReplicas is the most replicas.
	MaxReplicas int32 `json:"maxReplicas"`

	// CPUUtilization is the usage to aim for, as a percentage of the request.
	CPUUtilization int32 `json:"cpuUtilization"`
}

// Backtest fits the method on the earlier half of a container's history, and
// checks the result against the later half.
type Backtest struct {
	// Container is the container's name.
	Container string `json:"container"`

	// CPU is the outcome for its CPU request.
	CPU BacktestResult `json:"cpu"`

	// Memory is the outcome for its memory request.
	Memory BacktestResult `json:"memory"`
}

// BacktestResult is how often usage went above a request.
type BacktestResult struct {
	// Samples is the number of five-minute samples in the later half.
	Samples int32 `json:"samples"`

	// Above is how many of them exceeded the request fitted on the earlier half.
	Above int32 `json:"above"`
}

// Patch is what `kubectl patch` takes.
type Patch struct {
	// Target is the object to patch.
	Target TargetReference `json:"target"`

	// Type is the value for --type.
	// +kubebuilder:validation:Enum=strategic;merge;json
	Type string `json:"type"`

	// Subresource is the value for --subresource, if any.
	// +optional
	Subresource string `json:"subresource,omitempty"`

	// Data is the value for --patch.
	Data string `json:"data"`
}

// AdoptionStatus says whether advice was followed.
type AdoptionStatus struct {
	// Phase is where the change stands.
	Phase AdoptionPhase `json:"phase"`

	// Message says what was done, or why not.
	// +optional
	Message string `json:"message,omitempty"`
}

// AdoptionPhase is where a change stands.
// +kubebuilder:validation:Enum=Pending;Held;RollingOut;Watching;Adopted;Undone;Reverted
type AdoptionPhase string

// An automatic change is Pending, and then Held or RollingOut. Once rolled out
// it is Watching, and at last Adopted, unless it is Undone. A change by hand is
// Adopted at once. Either is Reverted if somebody else overwrites it.
const (
	AdoptionPending    AdoptionPhase = "Pending"
	AdoptionHeld       AdoptionPhase = "Held"
	AdoptionRollingOut AdoptionPhase = "RollingOut"
	AdoptionWatching   AdoptionPhase = "Watching"
	AdoptionAdopted    AdoptionPhase = "Adopted"
	AdoptionUndone     AdoptionPhase = "Undone"
	AdoptionReverted   AdoptionPhase = "Reverted"
)

// RecommendationList is a list of Recommendations.
// +kubebuilder:object:root=true
type RecommendationList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Recommendation `json:"items"`
}

func init() { register(&Recommendation{}, &RecommendationList{}) }
