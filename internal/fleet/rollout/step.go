package rollout

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/fleet/window"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

// Cluster is one of a policy's clusters, as the leader sees it.
type Cluster struct {
	Spoke *hubv1.Spoke

	// State is that of the head revision on the cluster. It is unspecified until
	// the cluster has reported that revision.
	State linkv1.State

	// Cause says why it is not ready, if that is known.
	Cause hubv1.Cause

	// Awaited says what it has yet to do, such as "waiting for node-a".
	Awaited string

	Connected bool

	// Since is when it connected or disconnected. It is zero for one that cannot
	// connect, or never has.
	Since time.Time

	// HeardAfter is a moment after which the hub has heard from it.
	HeardAfter time.Time

	// NoNodes is true if the template is for nodes, and is in effect on none of the cluster's.
	NoNodes bool

	// Calendar says when the cluster's timeout runs. OutsideWindow is true if the cluster
	// lacks the revision because that is closed.
	Calendar      window.Calendar
	OutsideWindow bool
}

// Inputs are what a step depends on besides the plan.
type Inputs struct {
	Clusters []Cluster

	// Approved has the Approval of each stage that somebody has approved.
	Approved []string

	// Renewed is true if the head has just got a renewed certificate.
	Renewed bool

	// Frozen stops the rollout and its clocks.
	Frozen bool

	Now time.Time

	// LeaderSince is when this leader began to watch the fleet.
	LeaderSince time.Time
}

// Step returns the next plan. The caller must store its history before its cursor. Step also returns
// when to step again even if nothing changes, or zero.
func (p *Plan) Step(inputs Inputs) (*Plan, time.Duration) {
	next, annotations := *p, p.policy.GetAnnotations()
	next.current, next.History = true, p.withUnstagedOutcome().withHead(p.Head, annotations[hubv1.RetryAnnotation], p.Cursor)
	head := &next.History[len(next.History)-1]

	next.Cursor = &hubv1.RolloutStatus{ID: head.ID(), Revision: head.Name, Phase: hubv1.RolloutPending, Layout: p.layout}
	if was := p.Cursor; was != nil && was.ID == head.ID() && was.Layout == p.layout && !isOver(was.Phase) {
		next.Cursor = was.DeepCopy()
	}
	next.History.undo(annotations[hubv1.UndoAnnotation], next.Cursor.Stage, p.Staged())

	r := &stepper{Plan: &next, Inputs: inputs, head: head}
	switch {
	case head.Outcome == hubv1.RolloutHalted && p.Staged():
		head.Outcome = r.failurePhase()
	case head.Outcome != "":
	case p.Staged():
		r.advance()
	default:
		r.evaluateUnstaged()
	}
	if head.Outcome != "" {
		reached := next.Cursor
		next.Cursor = &hubv1.RolloutStatus{ID: head.ID(), Revision: head.Name, Phase: head.Outcome, Stage: head.Stage}
		if head.Outcome.HasFailed() {
			next.Cursor.Failure = new(head.Failure)
		}
		// A rollback waits only for the stages that had begun, where those are known.
		if was := p.Cursor; head.Outcome.HasFailed() && head.Outcome != hubv1.RolloutRolledBack && was != nil && was.ID == head.ID() && was.Layout == p.layout {
			if isOver(was.Phase) {
				reached = was.DeepCopy()
			}
			next.Cursor.Layout, next.Cursor.Begun = reached.Layout, reached.Begun
		}
	}
	next.Cursor.StableRevision = next.History.Stable()
	next.History = next.History.trimmed(int(ptr.Deref(p.policy.GetPolicySpec().RevisionHistoryLimit, defaultHistoryLimit)))
	return &next, r.requeueAfter
}

// IsSteady reports whether every cluster is due the head revision, both now and after the next Step.
// That Step then depends only on the states that occur among the clusters, and not on who has which.
func (p *Plan) IsSteady() bool {
	annotations := p.policy.GetAnnotations()
	next := p.History.withHead(p.Head, annotations[hubv1.RetryAnnotation], p.Cursor)
	if next.undo(annotations[hubv1.UndoAnnotation], "", p.Staged()); !p.Staged() {
		return p.servesHeadEverywhere() && !next.Latest().Outcome.HasFailed()
	}
	return p.IsRecorded() && p.Cursor.Phase == hubv1.RolloutComplete && next.Latest().IsGood() && slices.Equal(next, p.History)
}

// WithRollback returns a plan whose cursor calls for a rollback, with the phase
// that its clusters have reached. Step begins a rollback, and only this ends one.
func (p *Plan) WithRollback(phase hubv1.RolloutPhase) *Plan {
	next := *p
	next.Cursor, next.History = p.Cursor.DeepCopy(), slices.Clone(p.History)
	if next.Cursor.Phase = phase; phase == hubv1.RolloutRolledBack {
		next.Cursor.Layout, next.Cursor.Begun = "", nil
	}
	for i := range next.History {
		switch r := &next.History[i]; {
		case r.Outcome.RollsBack() && phase == hubv1.RolloutRolledBack:
			r.Outcome = phase
		case r.Name == p.Head:
			r.Outcome = hubv1.RolloutRollingBack
		}
	}
	return &next
}

// Reached reports whether a failed revision may have been sent to a spoke.
func (p *Plan) Reached(spoke *hubv1.Spoke) bool {
	return p.Cursor.Layout == "" || p.stageOf(p.Cursor.Begun, spoke) >= 0
}

// withUnstagedOutcome returns a copy of the history. If a revision without stages is being replaced,
// and most of its clusters were ready, it counts as good there. In a large fleet some clusters are
// never ready, and the first staged change needs a revision to roll back to.
func (p *Plan) withUnstagedOutcome() History {
	history, was := slices.Clone(p.History), p.Cursor
	n := ptr.Deref(p.policy.GetPolicyStatus().Clusters, hubv1.ClusterCount{})
	if latest := history.Latest(); was != nil && was.Layout == "" && was.ID == latest.ID() &&
		latest.Name != p.Head && latest.Outcome == "" && n.Ready > n.Failed+n.Progressing {
		history[len(history)-1].Outcome = hubv1.RolloutComplete
	}
	return history
}

func isOver(phase hubv1.RolloutPhase) bool {
	return phase == hubv1.RolloutComplete || phase.HasFailed()
}

// stepper holds the state of one call of Step.
type stepper struct {
	*Plan
	Inputs

	head         *Revision
	requeueAfter time.Duration
}

// evaluateUnstaged is advance for a policy without stages. Its revision is good once no cluster has
// failed, and every connected one that is not paused is ready.
func (r *stepper) evaluateUnstaged() {
	r.Cursor = &hubv1.RolloutStatus{ID: r.head.ID(), Revision: r.head.Name, Phase: hubv1.RolloutProgressing}
	unready := func(c Cluster) bool {
		return isFailed(c) || (c.Connected && !isReady(c) && c.State != linkv1.State_STATE_PAUSED)
	}
	if slices.ContainsFunc(r.Clusters, isReady) && !slices.ContainsFunc(r.Clusters, unready) {
		r.head.Outcome = hubv1.RolloutComplete
	}
}

func isReady(c Cluster) bool { return c.State == linkv1.State_STATE_READY }

func isFailed(c Cluster) bool { return c.State == linkv1.State_STATE_FAILED }

// advance goes through the stages as far as the clusters allow.
func (r *stepper) advance() {
	c := r.Cursor
	switch {
	case len(r.Clusters) == 0:
		*c = hubv1.RolloutStatus{ID: c.ID, Revision: c.Revision, Phase: hubv1.RolloutPending, Layout: c.Layout}
		return
	case r.Frozen:
		if c.Since, c.SoakEndedAt = nil, nil; c.Phase == hubv1.RolloutSoaking {
			c.Phase = hubv1.RolloutProgressing
		}
		return
	case c.Since == nil:
		r.enter(c.Phase)
	}
	for len(c.Begun) == 0 || r.stagePassed() {
		if len(c.Begun) >= len(r.stages) {
			r.finish()
			return
		}
		if !r.begin() {
			return
		}
	}
}

// begin starts the next stage, unless that has no cluster or waits for an approval.
func (r *stepper) begin() bool {
	c := r.Cursor
	next := r.stages[len(c.Begun)]
	c.Stage = next.Name
	var waits hubv1.RolloutPhase
	switch {
	case next.isUnmatched(r.spokes()):
		waits = hubv1.RolloutStageEmpty
	case next.RequireApproval && r.hasUnreached() && !r.isApproved(next.Name):
		waits = hubv1.RolloutAwaitingApproval
	default:
		r.start(r.withNextStage(c.Begun, r.spokes()))
		return true
	}
	if c.Phase != waits {
		r.enter(waits)
	}
	return false
}

// isBetweenStages reports whether the last stage to begin has passed, and the next cannot begin.
func (r *stepper) isBetweenStages() bool {
	return r.Cursor.Phase == hubv1.RolloutAwaitingApproval || r.Cursor.Phase == hubv1.RolloutStageEmpty
}

// hasUnreached reports whether some cluster is in no stage that has begun.
func (r *stepper) hasUnreached() bool {
	return slices.ContainsFunc(r.Clusters, func(c Cluster) bool { return r.stageOf(r.Cursor.Begun, c.Spoke) < 0 })
}

func (r *stepper) isApproved(stage string) bool {
	approval := Approval(r.Cursor.ID, stage)
	return slices.Contains(r.Approved, approval) || (r.spec.Approvers == nil && r.policy.GetAnnotations()[hubv1.ApproveAnnotation] == approval)
}

// Approval returns the value of the annotation that approves a stage.
func Approval(id, stage string) string { return id + "/" + stage }

func (r *stepper) start(begun []hubv1.BegunStage) {
	c := r.Cursor
	c.Begun, c.StageStartedAt = begun, new(metav1.NewTime(r.Now).Rfc3339Copy())
	c.Interruptions, c.Overdue, c.OutsideWindow, c.OfflineBefore = 0, 0, 0, nil
	r.enter(hubv1.RolloutProgressing)
}

func (r *stepper) enter(phase hubv1.RolloutPhase) {
	c := r.Cursor
	c.Phase, c.Since, c.SoakEndedAt, c.RenewedAt = phase, new(metav1.NewMicroTime(r.Now.Truncate(time.Microsecond))), nil, nil
}

// finish completes the rollout. A revision that is ready nowhere and has failed somewhere fails,
// whatever maxFailed allows.
func (r *stepper) finish() {
	i := slices.IndexFunc(r.Clusters, isFailed)
	if i >= 0 && !slices.ContainsFunc(r.Clusters, isReady) {
		r.fail(r.Clusters[i], r.Clusters[i].Cause)
		return
	}
	r.head.Outcome = hubv1.RolloutComplete
}

func (r *stepper) fail(cluster Cluster, cause hubv1.Cause) {
	r.head.Outcome, r.head.Failure = r.failurePhase(), hubv1.Problem{Cluster: cluster.Spoke.Name, Cause: cause}
	r.head.Stage = r.Cursor.Begun[r.stageOf(r.Cursor.Begun, cluster.Spoke)].Name
}

func (r *stepper) failurePhase() hubv1.RolloutPhase {
	if r.spec.OnFailure == hubv1.FailureHalt {
		return hubv1.RolloutHalted
	}
	return hubv1.RolloutRollingBack
}

func (r *stepper) spokes() []*hubv1.Spoke {
	spokes := make([]*hubv1.Spoke, len(r.Clusters))
	for i, c := range r.Clusters {
		spokes[i] = c.Spoke
	}
	return spokes
}
