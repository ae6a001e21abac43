package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/hubward/hubward/api/reasons"
)

// The annotations that steer a policy. Each names what it is meant for, so one
// that is left behind does nothing.
const (
	// ApproveAnnotation is "ID/STAGE", with the ID of status.rollout. It lets
	// that stage begin, unless the rollout has approvers.
	ApproveAnnotation = "hubward.dev/approve"

	// UndoAnnotation is "ID", to return the fleet to the last good revision
	// before that rollout, or "ID/REVISION" for an earlier good one.
	UndoAnnotation = "hubward.dev/undo"

	// RetryAnnotation is the ID of a rollout that has failed or was undone. It
	// starts that revision afresh.
	RetryAnnotation = "hubward.dev/retry"

	// ConfirmWithdrawalAnnotation is the generation whose withdrawal may pass
	// the brake.
	ConfirmWithdrawalAnnotation = "hubward.dev/confirm-withdrawal"

	// ConfirmRelabelAnnotation is the ID of status.heldRelabel. It lets the labels
	// pass that the brake held up to then.
	ConfirmRelabelAnnotation = "hubward.dev/confirm-relabel"

	// RequestedByAnnotation is "ANNOTATION=VALUE by USER", and says who set one of the
	// annotations above. Admission holds the user to the caller.
	RequestedByAnnotation = "hubward.dev/requested-by"
)

// Rollout says how a new revision moves through the fleet.
type Rollout struct {
	// Stages take the revision in this order. Clusters in no stage form a last
	// one, named rest.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=20
	// +kubebuilder:validation:XValidation:rule="self.all(a, self.exists_one(b, a.name == b.name))",message="each stage needs a name of its own"
	// +optional
	Stages []Stage `json:"stages,omitempty"`

	// MaxFailed is how many of the clusters reached so far may fail before the
	// revision does: a number, or a percentage, rounded down. Absent, it is 0.
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:MaxLength=4
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? self >= 0 && self <= 1000000 : self.matches('^([1-9]?[0-9]|100)%$')",message="must be a number from 0, or a percentage up to 100%"
	// +optional
	MaxFailed *intstr.IntOrString `json:"maxFailed,omitempty"`

	// Timeout is how long a stage waits for a cluster to be ready before that
	// counts as failed. Absent, it is 10m.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=16
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,4}(h|m|s))+$') && duration(self) > duration('0s')",message="must be a positive duration in hours, minutes or seconds, such as 10m"
	// +optional
	Timeout *metav1.Duration `json:"timeout,omitempty"`

	// OnFailure is Rollback, which returns the clusters to the last good
	// revision, or Halt, which leaves them as they are.
	// +kubebuilder:default=Rollback
	// +optional
	OnFailure FailurePolicy `json:"onFailure,omitempty"`

	// Secrets is Staged, which makes new content of a shared Secret or ConfigMap a new
	// revision, or Immediate, which sends it everywhere at once. Absent, it is Staged. A
	// renewed certificate never waits.
	// +optional
	Secrets SecretsPolicy `json:"secrets,omitempty"`

	// Approvers are the only ones who may approve a stage. Absent, anybody may who can
	// create an Approval or annotate the policy.
	// +optional
	Approvers *Approvers `json:"approvers,omitempty"`
}

// SecretsPolicy says how new content of a Secret or ConfigMap reaches the clusters.
// +kubebuilder:validation:Enum=Staged;Immediate
type SecretsPolicy string

// The policies for Secrets and ConfigMaps.
const (
	SecretsStaged    SecretsPolicy = "Staged"
	SecretsImmediate SecretsPolicy = "Immediate"
)

// Approvers are users and groups, as the hub's API server knows them.
// +kubebuilder:validation:XValidation:rule="(has(self.users) && size(self.users) > 0) || (has(self.groups) && size(self.groups) > 0)",message="name at least one user or group, or nobody could approve"
type Approvers struct {
	// Users may approve. kubectl auth whoami shows a user's name.
	// +listType=set
	// +kubebuilder:validation:MaxItems=100
	// +kubebuilder:validation:items:MaxLength=512
	// +optional
	Users []string `json:"users,omitempty"`

	// Groups are those whose members may approve.
	// +listType=set
	// +kubebuilder:validation:MaxItems=100
	// +kubebuilder:validation:items:MaxLength=512
	// +optional
	Groups []string `json:"groups,omitempty"`
}

// LastStage is the name of the stage that takes the clusters of no other.
const LastStage = "rest"

// Stage takes clusters that no earlier stage has: all of them, unless a
// selector or a size says otherwise.
type Stage struct {
	// Name is what status and approvals call the stage.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	Name string `json:"name"`

	// ClusterSelector limits the stage to Spokes with these labels.
	// +optional
	ClusterSelector *metav1.LabelSelector `json:"clusterSelector,omitempty"`

	// Size limits the stage to a number of clusters, or to a percentage, rounded
	// up, of the policy's clusters that its selector matches. A policy takes its
	// clusters in the same order each time.
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:Pattern=`^([1-9][0-9]?|100)%$`
	// +kubebuilder:validation:XValidation:rule="type(self) != int || (self >= 1 && self <= 1000000)",message="must be a number from 1, or a percentage from 1% to 100%"
	// +optional
	Size *intstr.IntOrString `json:"size,omitempty"`

	// Soak is how long the stage's clusters must stay ready before it passes.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=16
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,4}(h|m|s))+$')",message="must be a duration in hours, minutes or seconds, such as 10m"
	// +optional
	Soak *metav1.Duration `json:"soak,omitempty"`

	// RequireApproval has the stage wait for an approval before it begins.
	// +optional
	RequireApproval bool `json:"requireApproval,omitempty"`

	// Optional lets the rollout pass over the stage if its selector matches no cluster, or
	// if the template selects no node there. Otherwise the rollout stalls.
	// +optional
	Optional bool `json:"optional,omitempty"`
}

// FailurePolicy says what becomes of the clusters that a failed revision has
// reached.
// +kubebuilder:validation:Enum=Rollback;Halt
type FailurePolicy string

// The failure policies.
const (
	FailureRollback FailurePolicy = "Rollback"
	FailureHalt     FailurePolicy = "Halt"
)

// RolloutPhase is where a rollout stands.
type RolloutPhase string

// The phases of a rollout.
const (
	// RolloutPending has begun no stage: the policy is suspended, held by the
	// brake, cannot be rendered, or selects no cluster.
	RolloutPending RolloutPhase = "Pending"
	// RolloutAwaitingApproval waits to begin a stage.
	RolloutAwaitingApproval RolloutPhase = reasons.AwaitingApproval
	// RolloutStageEmpty cannot begin a stage, because its selector matches no cluster.
	RolloutStageEmpty RolloutPhase = reasons.StageEmpty
	// RolloutAwaitingWindow waits for the maintenance windows of a stage's clusters.
	RolloutAwaitingWindow RolloutPhase = reasons.AwaitingWindow
	// RolloutUnproven has a stage on whose clusters the revision has changed no node.
	RolloutUnproven RolloutPhase = reasons.Unproven
	// RolloutProgressing waits for a stage's clusters to be ready.
	RolloutProgressing RolloutPhase = reasons.Progressing
	// RolloutAwaitingAnswer has a stage whose clusters are all offline or paused.
	RolloutAwaitingAnswer RolloutPhase = reasons.AwaitingAnswer
	// RolloutUnanswered has had such a stage for longer than the timeout.
	RolloutUnanswered RolloutPhase = reasons.Unanswered
	// RolloutSoaking watches a stage's clusters stay ready.
	RolloutSoaking RolloutPhase = reasons.Soaking
	// RolloutComplete calls for the revision everywhere.
	RolloutComplete RolloutPhase = reasons.Complete
	// RolloutHalted has failed, and leaves the clusters as they are.
	RolloutHalted RolloutPhase = reasons.Halted
	// RolloutRollingBack has failed or was undone, and its clusters are returning
	// to the last good revision.
	RolloutRollingBack RolloutPhase = reasons.RollingBack
	// RolloutRollbackBlocked has a cluster that cannot return until its cause is
	// mended.
	RolloutRollbackBlocked RolloutPhase = reasons.RollbackBlocked
	// RolloutRolledBack has failed or was undone, and its clusters have returned.
	RolloutRolledBack RolloutPhase = reasons.RolledBack
)

// RollsBack reports whether the phase calls for the last good revision.
func (p RolloutPhase) RollsBack() bool {
	return p == RolloutRollingBack || p == RolloutRollbackBlocked || p == RolloutRolledBack
}

// HasFailed reports whether the phase is Halted, or one of a rollback.
func (p RolloutPhase) HasFailed() bool { return p == RolloutHalted || p.RollsBack() }

// IsStalled reports whether a rollout that has not failed needs somebody to mend something.
func (p RolloutPhase) IsStalled() bool {
	return p == RolloutUnanswered || p == RolloutStageEmpty || p == RolloutUnproven
}

// RolloutStatus is a rollout's cursor. Gateways work out from it what each
// cluster should hold; it lists no clusters.
type RolloutStatus struct {
	// ID names this attempt at the revision, for approvals and the like.
	ID string `json:"id"`

	// Revision is what is being rolled out.
	Revision string `json:"revision"`

	// StableRevision is the last good revision, if there is one.
	// +optional
	StableRevision string `json:"stableRevision,omitempty"`

	// Phase is Pending, StageEmpty, AwaitingApproval, AwaitingWindow, Progressing,
	// AwaitingAnswer, Unanswered, Unproven, Soaking, Complete, Halted, RollingBack,
	// RollbackBlocked or RolledBack.
	Phase RolloutPhase `json:"phase"`

	// Stage is the stage that the phase is about.
	// +optional
	Stage string `json:"stage,omitempty"`

	// StageStartedAt is when the last stage to begin did so.
	// +optional
	StageStartedAt *metav1.Time `json:"stageStartedAt,omitempty"`

	// Since is when the present soak or timeout began to run.
	// +optional
	Since *metav1.MicroTime `json:"since,omitempty"`

	// SoakEndedAt is set while a soak is over, and the stage waits to hear from its
	// clusters once more.
	// +optional
	SoakEndedAt *metav1.MicroTime `json:"soakEndedAt,omitempty"`

	// RenewedAt is set while the clusters of a soak take a renewed certificate.
	// +optional
	RenewedAt *metav1.Time `json:"renewedAt,omitempty"`

	// OfflineBefore is set if a ready cluster went offline long into a wait for other clusters'
	// windows. The stage ignores those that were offline by then.
	// +optional
	OfflineBefore *metav1.Time `json:"offlineBefore,omitempty"`

	// Layout identifies the stages' names, selectors and sizes. When they are
	// edited, the rollout starts again from the first.
	// +optional
	Layout string `json:"layout,omitempty"`

	// Begun has an item for each stage that has begun.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=21
	// +optional
	Begun []BegunStage `json:"begun,omitempty"`

	// Interruptions counts how often this stage's soak had to begin again.
	// +optional
	Interruptions int32 `json:"interruptions,omitempty"`

	// Overdue counts this stage's clusters that missed the timeout, and that
	// maxFailed allows for.
	// +optional
	Overdue int32 `json:"overdue,omitempty"`

	// OutsideWindow counts this stage's clusters that wait for a maintenance window.
	// +optional
	OutsideWindow int32 `json:"outsideWindow,omitempty"`

	// Failure says why the rollout was halted, or calls for a rollback.
	// +optional
	Failure *Problem `json:"failure,omitempty"`
}

// BegunStage freezes a stage's size, so that clusters which come and go do not
// move others in or out of it.
type BegunStage struct {
	// Name is the stage's name.
	Name string `json:"name"`

	// Threshold is the highest hash of policy and cluster that a stage with a
	// size takes.
	// +optional
	Threshold int64 `json:"threshold,omitempty"`

	// JoinedBy is the age of the youngest Spoke that such a stage takes.
	// +optional
	JoinedBy *metav1.Time `json:"joinedBy,omitempty"`
}
