package dashboard

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/api/reasons"
	"github.com/hubward/hubward/internal/fleet/health"
	"github.com/hubward/hubward/internal/fleet/rollout"
)

// maxFailing bounds the failed clusters that a rollout's card explains.
const maxFailing = 3

// stateByPhase has the phases that are neither failed nor progressing.
var stateByPhase = map[hubv1.RolloutPhase]health.State{
	hubv1.RolloutComplete:         health.Ready,
	hubv1.RolloutPending:          health.Waiting,
	hubv1.RolloutAwaitingApproval: health.Waiting,
	hubv1.RolloutAwaitingWindow:   health.Waiting,
	hubv1.RolloutAwaitingAnswer:   health.Unreachable,
	hubv1.RolloutUnanswered:       health.Unreachable,
}

// cursor returns the cursor of the spec's revision. The policy must have a Plan.
func (c column) cursor() *hubv1.RolloutStatus {
	if cursor := c.Plan.Cursor; cursor != nil && cursor.Revision == c.Plan.Head {
		return cursor
	}
	return &hubv1.RolloutStatus{Phase: hubv1.RolloutPending}
}

// stages returns nil for a policy that has none.
func (c column) stages() []rollout.Members {
	if c.Plan == nil || !c.Plan.Staged() {
		return nil
	}
	var spokes []*hubv1.Spoke
	for _, p := range c.places {
		if p.Fault == nil { // The hub leaves those out of every stage.
			spokes = append(spokes, p.Spoke)
		}
	}
	return c.Plan.Members(spokes)
}

// rollout returns nil for a policy that has no stages.
func (c column) rollout(rows map[string]int) *rolloutView {
	stages := c.stages()
	if stages == nil {
		return nil
	}
	cursor := c.cursor()
	view := &rolloutView{Stable: cursor.StableRevision, Failure: cursor.Failure, Failing: c.failing()}
	view.Phase, view.State = c.phase(len(view.Failing) > 0)
	if cursor.Phase == hubv1.RolloutAwaitingApproval {
		view.Approve, view.Approvers = health.ApproveCommand(c.Object, cursor), c.Object.GetPolicySpec().Rollout.Approvers
	}
	at := slices.IndexFunc(stages, func(s rollout.Members) bool { return s.Name == cursor.Stage })
	for i, s := range stages {
		if s.Name == hubv1.LastStage && len(s.Spokes) == 0 && i > 0 && i != at {
			continue // The user did not write it, and it takes nothing.
		}
		stage := stageView{Name: s.Name, Step: step(cursor, i, at), Soak: s.Soak, Approval: s.RequireApproval, Approved: c.approvalOf(s.Name), Rows: []int{}}
		if s.ClusterSelector != nil {
			stage.Selector = metav1.FormatLabelSelector(s.ClusterSelector)
		}
		if s.Size != nil {
			stage.Size = s.Size.String()
		}
		for _, spoke := range s.Spokes {
			stage.Rows = append(stage.Rows, rows[spoke.Name])
		}
		slices.Sort(stage.Rows)
		stage.Rows = slices.Compact(stage.Rows)
		view.Stages = append(view.Stages, stage)
	}
	return view
}

// phase corrects the cursor's phase, which stays as it is when the policy is suspended, and
// when a cluster fails after the last stage.
func (c column) phase(hasFailing bool) (string, health.State) {
	switch phase := c.cursor().Phase; {
	case phase == hubv1.RolloutComplete && hasFailing:
		return reasons.ClustersFailed, health.Failed
	case phase.HasFailed():
		return string(phase), health.Failed
	case phase != hubv1.RolloutComplete && c.Object.GetPolicySpec().Suspend:
		return reasons.Suspended, health.Waiting
	case phase.IsStalled():
		return string(phase), cmp.Or(stateByPhase[phase], health.Failed)
	default:
		return string(phase), cmp.Or(stateByPhase[phase], health.Progressing)
	}
}

// failing returns a cause for each of the first failed clusters, besides the one that stopped the rollout.
func (c column) failing() (problems []hubv1.Problem) {
	stopped := c.cursor().Failure
	for _, p := range c.places {
		if p.State == health.Failed && len(p.Causes) > 0 && len(problems) < maxFailing && (stopped == nil || stopped.Cluster != p.Cluster) {
			problems = append(problems, hubv1.Problem{Cluster: p.Cluster, Cause: p.Causes[0]})
		}
	}
	return problems
}

// approvalOf returns who has approved a stage of the present rollout, or nil.
func (c column) approvalOf(stage string) *approvalView {
	wanted := rollout.Approval(c.cursor().ID, stage)
	for _, stored := range c.Revisions {
		for _, d := range stored.Decisions {
			if d.Annotation == hubv1.ApproveAnnotation && d.Value == wanted {
				return &approvalView{User: d.User, At: d.At}
			}
		}
	}
	return nil
}

// step says how far a rollout whose cursor is at one stage has got with another. A rollout
// that was undone after its last stage is at none.
func step(cursor *hubv1.RolloutStatus, stage, at int) string {
	switch undone := cursor.Failure != nil && cursor.Failure.Reason == reasons.Undone; {
	case undone && (at < 0 || stage < at):
		return "undone"
	case cursor.Phase == hubv1.RolloutComplete, stage < at:
		return "passed"
	case stage > at:
		return "ahead"
	case cursor.Phase.HasFailed():
		return "failed"
	default:
		return "current"
	}
}
