package rollout

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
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
}

// Inputs is what a step depends on besides the plan.
type Inputs struct {
	Clusters []Cluster

	// Frozen stops the rollout and its clocks.
	Frozen bool

	Now time.Time

	// LeaderSince is when this leader began to watch the fleet.
	LeaderSince time.Time
}

// Step returns the plan as it should be recorded: first its history, and then
// its cursor. It also says when to step again though nothing has changed, or
// gives zero.
func (p *Plan) Step(w Inputs) (*Plan, time.Duration) {
	next, annotations := *p, p.policy.GetAnnotations()
	next.current, next.History = true, p.credited().leadWith(p.Head, annotations[hubv1.RetryAnnotation], p.Cursor)
	head := &next.History[len(next.History)-1]

	next.Cursor = &hubv1.RolloutStatus{ID: head.ID(), Revision: head.Name, Phase: hubv1.RolloutPending, Layout: p.layout}
	if was := p.Cursor; was != nil && was.ID == head.ID() && was.Layout == p.layout && !isOver(was.Phase) {
		next.Cursor = was.DeepCopy()
	}
	next.History.undo(annotations[hubv1.UndoAnnotation], next.Cursor.Stage, p.Staged())

	r := &run{Plan: &next, Inputs: w, head: head}
	switch {
	case head.Outcome == hubv1.RolloutHalted && p.Staged():
		head.Outcome = r.failurePhase()
	case head.Outcome != "":
	case p.Staged():
		r.advance()
	default:
		r.observe()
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
	return &next, r.wake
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

// credited returns the history. A revision that went everywhere at once is good
// in it if most clusters were ready when it was replaced: in a large fleet some
// never are, and a first staged change must have something to go back to.
func (p *Plan) credited() History {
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

// run is one step under way.
type run struct {
	*Plan
	Inputs

	head *Revision
	wake time.Duration
}

// observe stands in for the stages of a policy that has none: its revision is
// good once every cluster that can answer is ready.
func (r *run) observe() {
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
func (r *run) advance() {
	c := r.Cursor
	switch {
	case len(r.Clusters) == 0:
		*c = hubv1.RolloutStatus{ID: c.ID, Revision: c.Revision, Phase: hubv1.RolloutPending, Layout: c.Layout}
		return
	case r.Frozen:
		if c.Since = nil; c.Phase == hubv1.RolloutSoaking {
			c.Phase = hubv1.RolloutProgressing
		}
		return
	case c.Since == nil:
		r.enter(c.Phase)
	}
	for len(c.Begun) == 0 || r.passes() {
		if len(c.Begun) >= len(r.stages) {
			r.finish()
			return
		}
		if !r.begin() {
			return
		}
	}
}

// begin starts the next stage, unless that waits for an approval.
func (r *run) begin() bool {
	c := r.Cursor
	next := r.stages[len(c.Begun)]
	c.Stage = next.Name
	unreached := slices.ContainsFunc(r.Clusters, func(cluster Cluster) bool { return r.stageOf(c.Begun, cluster.Spoke) < 0 })
	if next.RequireApproval && unreached && r.policy.GetAnnotations()[hubv1.ApproveAnnotation] != Approval(c.ID, next.Name) {
		if c.Phase != hubv1.RolloutAwaitingApproval {
			r.enter(hubv1.RolloutAwaitingApproval)
		}
		return false
	}
	r.start(r.freeze(c.Begun, r.spokes()))
	return true
}

// Approval returns the value of the annotation that approves a stage.
func Approval(id, stage string) string { return id + "/" + stage }

func (r *run) start(begun []hubv1.BegunStage) {
	c := r.Cursor
	c.Begun, c.StageStartedAt, c.Interruptions, c.Overdue = begun, new(metav1.NewTime(r.Now).Rfc3339Copy()), 0, 0
	r.enter(hubv1.RolloutProgressing)
}

func (r *run) enter(phase hubv1.RolloutPhase) {
	r.Cursor.Phase, r.Cursor.Since = phase, new(metav1.NewMicroTime(r.Now.Truncate(time.Microsecond)))
}

// finish calls no revision good that failed wherever it went, whatever
// maxFailed allows.
func (r *run) finish() {
	i := slices.IndexFunc(r.Clusters, isFailed)
	if i >= 0 && !slices.ContainsFunc(r.Clusters, isReady) {
		r.fail(r.Clusters[i], r.Clusters[i].Cause)
		return
	}
	r.head.Outcome = hubv1.RolloutComplete
}

func (r *run) fail(cluster Cluster, cause hubv1.Cause) {
	r.head.Outcome, r.head.Failure = r.failurePhase(), hubv1.Problem{Cluster: cluster.Spoke.Name, Cause: cause}
	r.head.Stage = r.Cursor.Begun[r.stageOf(r.Cursor.Begun, cluster.Spoke)].Name
}

func (r *run) failurePhase() hubv1.RolloutPhase {
	if r.spec.OnFailure == hubv1.FailureHalt {
		return hubv1.RolloutHalted
	}
	return hubv1.RolloutRollingBack
}

func (r *run) spokes() []*hubv1.Spoke {
	spokes := make([]*hubv1.Spoke, len(r.Clusters))
	for i, c := range r.Clusters {
		spokes[i] = c.Spoke
	}
	return spokes
}
