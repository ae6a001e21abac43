package dashboard

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/fleet/rollout"
)

// rollout returns nil for a policy that has no stages.
func (c column) rollout(rows map[string]int) *rolloutView {
	if c.Plan == nil || !c.Plan.Staged() {
		return nil
	}
	cursor := c.Plan.Cursor
	if cursor == nil || cursor.Revision != c.Plan.Head {
		cursor = &hubv1.RolloutStatus{Phase: hubv1.RolloutPending}
	}
	var spokes []*hubv1.Spoke
	for _, p := range c.places {
		if p.Fault == nil { // The hub leaves those out of every stage.
			spokes = append(spokes, p.Spoke)
		}
	}

	view := &rolloutView{Phase: cursor.Phase, Stable: cursor.StableRevision, Failure: cursor.Failure}
	stages := c.Plan.Members(spokes)
	at := slices.IndexFunc(stages, func(s rollout.Members) bool { return s.Name == cursor.Stage })
	for i, s := range stages {
		if s.Name == hubv1.LastStage && len(s.Spokes) == 0 && i > 0 && i != at {
			continue // The user did not write it, and it takes nothing.
		}
		stage := stageView{Name: s.Name, Step: step(cursor.Phase, i, at), Soak: s.Soak, Approval: s.RequireApproval, Rows: []int{}}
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

// step says how far a rollout whose cursor is at one stage has got with another.
func step(phase hubv1.RolloutPhase, stage, at int) string {
	switch {
	case phase == hubv1.RolloutComplete, stage < at:
		return "passed"
	case stage > at:
		return "ahead"
	case phase.HasFailed():
		return "failed"
	default:
		return "current"
	}
}
