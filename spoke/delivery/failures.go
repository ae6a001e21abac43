package delivery

import (
	"slices"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/wire"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

// summarize returns the holding of an existing object. A failure that its
// reconciler has posted outranks its status, which may be what cannot be written.
func (p *pass) summarize(obj spokev1.Object, copies []spokev1.ReferenceVersion) *linkv1.Holding {
	holding := summarize(p.kind, obj, copies)
	problems := p.cluster.Failures.Reconciling(p.key, obj)
	if len(problems) == 0 {
		return holding
	}
	holding.State, holding.Causes = linkv1.State_STATE_PROGRESSING, nil
	if slices.ContainsFunc(problems, func(problem spokev1.NodeProblem) bool { return problem.State == spokev1.StateFailed }) {
		holding.State = linkv1.State_STATE_FAILED
	}
	for _, problem := range problems[:min(len(problems), wire.MaxCauses)] {
		holding.Causes = append(holding.Causes, wire.Cause(problem.Node, problem.Reason, problem.Message))
	}
	return holding
}

// blockedRemoval returns the holding of a deleted object whose effects cannot be
// removed, as when a node fails to undo it, or nil. The hub thus goes on hearing of
// an object that is gone.
func (p *pass) blockedRemoval() *linkv1.Holding {
	problems := p.cluster.Failures.Removing(p.key)
	if len(problems) == 0 {
		return nil
	}
	holding := &linkv1.Holding{Key: wire.Key(p.key), State: linkv1.State_STATE_FAILED}
	for _, problem := range problems[:min(len(problems), wire.MaxCauses)] {
		holding.Causes = append(holding.Causes, wire.Cause(problem.Node, wire.ReasonWithdrawalBlocked, problem.Message))
	}
	return holding
}
