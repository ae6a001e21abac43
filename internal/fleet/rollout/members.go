package rollout

import hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"

// Members is a stage, with the spokes that it takes.
type Members struct {
	hubv1.Stage

	Spokes []*hubv1.Spoke
}

// Members assigns a policy's spokes to its stages, the implicit last one included. A stage that has
// begun keeps its spokes, and for the other stages this is a forecast. It returns nil for a policy
// that has no rollout.
func (p *Plan) Members(spokes []*hubv1.Spoke) []Members {
	var begun []hubv1.BegunStage
	if p.Cursor != nil && p.Cursor.Layout == p.layout {
		begun = p.Cursor.Begun
	}
	for len(begun) < len(p.stages) {
		begun = p.withNextStage(begun, spokes)
	}
	var members []Members
	for _, s := range p.stages {
		members = append(members, Members{Stage: s.Stage})
	}
	for _, spoke := range spokes {
		if i := p.stageOf(begun, spoke); i >= 0 {
			members[i].Spokes = append(members[i].Spokes, spoke)
		}
	}
	return members
}
