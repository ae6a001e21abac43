package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// RunRequestAnnotation starts a run of a RecommendationRule whenever it gets a
// new value.
const RunRequestAnnotation = "hubward.dev/run-requested"

// RecommendationRule says which objects to advise on, how, and how often. Each
// run writes a Recommendation for every target and recommender.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster,shortName=recrule,categories=hubward
// +kubebuilder:printcolumn:name="Interval",type=string,JSONPath=`.spec.runInterval`
// +kubebuilder:printcolumn:name="Run",type=integer,JSONPath=`.status.runNumber`
// +kubebuilder:printcolumn:name="Progress",type=string,JSONPath=`.status.run.progress`
// +kubebuilder:printcolumn:name="Last run",type=date,JSONPath=`.status.lastRunTime`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Delivered",type=string,JSONPath=`.metadata.labels.hubward\.dev/delivered`,priority=1
// +kubebuilder:printcolumn:name="Orphaned",type=string,JSONPath=`.metadata.labels.hubward\.dev/orphaned`,priority=1
type RecommendationRule struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is what to advise on.
	Spec RecommendationRuleSpec `json:"spec"`

	// Status is the newest run, and what the advice adds up to.
	// +kubebuilder:default={"observedGeneration":-1}
	// +optional
	Status RecommendationRuleStatus `json:"status,omitzero"`
}

// RecommendationRuleSpec selects targets, and the recommenders to run on them.
// +kubebuilder:validation:XValidation:rule="self.recommenders.all(r, self.resourceSelectors.exists(s, s.apiVersion == 'v1' && s.kind in ['Node', 'PersistentVolume', 'Service'] ? r.name == (s.kind == 'Node' ? 'IdleNode' : s.kind == 'Service' ? 'Service' : 'Volume') : r.name in ['Resource', 'Replicas', 'HPA']))",message="each recommender needs a resource selector of its kind: IdleNode a Node, Volume a PersistentVolume, Service a Service, and the others a workload"
// +kubebuilder:validation:XValidation:rule="self.resourceSelectors.all(s, self.recommenders.exists(r, s.apiVersion == 'v1' && s.kind in ['Node', 'PersistentVolume', 'Service'] ? r.name == (s.kind == 'Node' ? 'IdleNode' : s.kind == 'Service' ? 'Service' : 'Volume') : r.name in ['Resource', 'Replicas', 'HPA']))",message="each resource selector needs a recommender for its kind: a Node IdleNode, a PersistentVolume Volume, a Service Service, and a workload Resource, Replicas or HPA"
type RecommendationRuleSpec struct {
	// ResourceSelectors select the targets: an object that any of them matches.
	// +listType=atomic
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=64
	ResourceSelectors []ResourceSelector `json:"resourceSelectors"`

	// NamespaceSelector limits the targets that have a namespace. Absent, it
	// selects every namespace.
	// +optional
	NamespaceSelector *NamespaceSelector `json:"namespaceSelector,omitempty"`

	// Recommenders each advise on the targets of the kinds that they know.
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=6
	Recommenders []Recommender `json:"recommenders" patchStrategy:"merge" patchMergeKey:"name"`

	// RunInterval is the time from the start of one run to that of the next.
	// Absent, the rule runs once for each generation.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,6}(h|m|s))+$') && duration(self) >= duration('1s')",message="must be a positive duration in hours, minutes or seconds, such as 24h"
	// +optional
	RunInterval *metav1.Duration `json:"runInterval,omitempty"`

	// Concurrency is how many batches of targets are worked on at once, and how
	// many automatic adoptions may be rolling out at once.
	// +kubebuilder:default=10
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=50
	// +optional
	Concurrency int32 `json:"concurrency,omitempty"`

	// TolerancePercent is how far a value may lie from the advice before a
	// change is proposed, as a percentage of the value. A request that usage
	// already exceeds gets a quarter of it.
	// +kubebuilder:default=10
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=100
	// +optional
	TolerancePercent *int32 `json:"tolerancePercent,omitempty"`

	// Adoption is Manual, or Auto to have the spoke change the workloads. Auto
	// needs recommendations.allowAdoption in the cluster's spoke chart.
	// +kubebuilder:default=Manual
	// +optional
	Adoption AdoptionMode `json:"adoption,omitempty"`

	// AutoAdoption bounds what Auto does.
	// +kubebuilder:default={}
	// +optional
	AutoAdoption AutoAdoption `json:"autoAdoption,omitzero"`
}

// ResourceSelector matches the objects of one kind.
// +kubebuilder:validation:XValidation:rule="self.apiVersion != 'v1' || self.kind in ['Node', 'PersistentVolume', 'Service', 'ReplicationController']",message="of v1, only Node, PersistentVolume, Service and ReplicationController can be selected; a Deployment is of apps/v1"
type ResourceSelector struct {
	// APIVersion is the kind's group and version, such as apps/v1.
	// +kubebuilder:validation:MaxLength=317
	// +kubebuilder:validation:Pattern=`^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[a-z][a-z0-9]*$`
	APIVersion string `json:"apiVersion"`

	// Kind is Node, PersistentVolume, Service, DaemonSet, or any kind with a pod
	// template and a scale subresource.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[A-Z][A-Za-z0-9]*$`
	Kind string `json:"kind"`

	// Name matches only the objects of this name.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^([a-z0-9]([-a-z0-9.]*[a-z0-9])?)?$`
	// +optional
	Name string `json:"name,omitempty"`

	// LabelSelector matches only the objects with these labels.
	// +optional
	LabelSelector *metav1.LabelSelector `json:"labelSelector,omitempty"`
}

// NamespaceSelector selects all namespaces, or those that have one of the
// names and also the labels.
// +kubebuilder:validation:XValidation:rule="(has(self.any) && self.any) != ((has(self.matchNames) && size(self.matchNames) > 0) || has(self.labelSelector))",message="set either any: true, or matchNames, labelSelector or both"
type NamespaceSelector struct {
	// Any selects every namespace.
	// +optional
	Any bool `json:"any,omitempty"`

	// MatchNames are namespaces' names.
	// +listType=set
	// +kubebuilder:validation:MaxItems=1024
	// +kubebuilder:validation:items:MaxLength=63
	// +kubebuilder:validation:items:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	// +optional
	MatchNames []string `json:"matchNames,omitempty"`

	// LabelSelector matches namespaces' labels.
	// +optional
	LabelSelector *metav1.LabelSelector `json:"labelSelector,omitempty"`
}

// AdoptionMode says who acts on advice.
// +kubebuilder:validation:Enum=Manual;Auto
type AdoptionMode string

// The modes of adoption.
const (
	AdoptionManual AdoptionMode = "Manual"
	AdoptionAuto   AdoptionMode = "Auto"
)

// AutoAdoption bounds the changes that the spoke makes, and says how it watches
// them.
type AutoAdoption struct {
	// MaxStepPercent is the most that one run changes a value, as a percentage
	// of it. Replicas may always change by one.
	// +kubebuilder:default=50
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=1000
	// +optional
	MaxStepPercent int32 `json:"maxStepPercent,omitempty"`

	// RolloutTimeout is how long a change's rollout may make no progress before
	// the change is undone.
	// +kubebuilder:default="30m"
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,6}(h|m|s))+$') && duration(self) >= duration('1s')",message="must be a positive duration in hours, minutes or seconds, such as 30m"
	// +optional
	RolloutTimeout metav1.Duration `json:"rolloutTimeout,omitzero"`

	// Watch is how long after a change's rollout an OOM kill, a new crash or an
	// eviction for lack of memory undoes it.
	// +kubebuilder:default="24h"
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,6}(h|m|s))+$') && duration(self) >= duration('1s')",message="must be a positive duration in hours, minutes or seconds, such as 24h"
	// +optional
	Watch metav1.Duration `json:"watch,omitzero"`
}

// RecommendationRuleStatus is the newest run, and what the advice adds up to.
type RecommendationRuleStatus struct {
	Status `json:",inline"`

	// RunNumber counts the runs, from 1. A run that is interrupted, or fails in
	// part, goes on under its number.
	// +optional
	RunNumber int64 `json:"runNumber,omitempty"`

	// Run is the newest run.
	// +optional
	Run *RuleRun `json:"run,omitempty"`

	// LastRunTime is when a run was last complete.
	// +optional
	LastRunTime *metav1.Time `json:"lastRunTime,omitempty"`

	// Savings sums up the last complete run.
	// +optional
	Savings *Savings `json:"savings,omitempty"`
}

// RuleRun is one pass over a rule's targets.
type RuleRun struct {
	// Generation is that of the spec which it follows.
	Generation int64 `json:"generation"`

	// Request is the value that the annotation hubward.dev/run-requested had at
	// its start.
	// +optional
	Request string `json:"request,omitempty"`

	// StartTime is when it began.
	StartTime metav1.Time `json:"startTime"`

	// Complete is true once every target has its advice, and the Recommendations
	// of former targets are gone.
	Complete bool `json:"complete"`

	// Targets is how many objects the selectors matched.
	Targets int32 `json:"targets"`

	// Done is how many of them have their advice.
	Done int32 `json:"done"`

	// Progress is done/targets, for kubectl.
	// +optional
	Progress string `json:"progress,omitempty"`
}

// RecommendationRuleList is a list of RecommendationRules.
// +kubebuilder:object:root=true
type RecommendationRuleList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []RecommendationRule `json:"items"`
}

func init() { register(&RecommendationRule{}, &RecommendationRuleList{}) }

// GetConditions returns the status's conditions.
func (in *RecommendationRule) GetConditions() []metav1.Condition { return in.Status.Conditions }

// SetConditions replaces the status's conditions.
func (in *RecommendationRule) SetConditions(c []metav1.Condition) { in.Status.Conditions = c }

// GetStatus returns the part of the status that every deliverable kind has.
func (in *RecommendationRule) GetStatus() *Status { return &in.Status.Status }
