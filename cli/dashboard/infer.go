package dashboard

import (
	"slices"

	fluxmeta "github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/sets"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/fleet/health"
	"github.com/hubward/hubward/internal/fleet/render"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

// unknown is the standing of a place that the user's rights do not reveal, and of
// every place while the hub is not running.
const unknown health.State = "Unknown"

// infer mends the verdicts that depend on a kind which the user may not read.
// Without its Secret, say, a policy looks failed everywhere. Such a place takes
// its cluster's own word instead, as far as the hub's counts bear that out.
func (c column) infer(missing sets.Set[string]) {
	cursor := c.Object.GetPolicyStatus().Rollout
	// Only while clusters may hold an earlier revision does the history matter.
	needsHistory := cursor != nil && (cursor.Phase.HasFailed() || (c.Object.GetPolicySpec().Rollout != nil && cursor.Phase != hubv1.RolloutComplete))

	tally := map[health.State]int32{}
	for i := range c.places {
		p := &c.places[i]
		if p.spoke != nil && c.isArtefact(*p, missing) {
			p.Evaluation, p.inferred = ownWord(*p), true
		}
		p.inferred = p.inferred || missing.Has(reportKind) || (needsHistory && missing.Has(revisionKind))
		tally[p.State]++
	}

	counts := c.counts()
	for i := range c.places {
		if p := &c.places[i]; p.inferred && tally[p.State] != counts[p.State] {
			p.State = unknown
			for standing, n := range counts {
				if int(n) == len(c.places) {
					p.State = standing
				}
			}
		}
	}
}

// isArtefact reports whether a place has failed only for want of a missing kind.
func (c column) isArtefact(p place, missing sets.Set[string]) bool {
	if p.State != health.Failed || len(p.Causes) == 0 {
		return false
	}
	switch cause := p.Causes[0]; cause.Reason {
	case render.ReasonNotShared:
		hubAgrees := conditions.GetReason(c.Object, fluxmeta.ReadyCondition) == cause.Reason ||
			slices.Contains(c.Object.GetPolicyStatus().Problems, hubv1.Problem{Cluster: p.spoke.Name, Cause: cause})
		return missing.HasAny(secretKind, configMapKind) && !hubAgrees
	case "RevisionMissing":
		return missing.Has(revisionKind)
	default:
		return false
	}
}

// ownWord is the verdict if the cluster holds what it should.
func ownWord(p place) health.Evaluation {
	v := health.Evaluation{State: health.Progressing, Causes: p.entry.Causes, Current: p.entry.PackedHolding != nil}
	switch state := p.entry.GetState(); {
	case state == linkv1.State_STATE_READY:
		v.State = health.Ready
	case state == linkv1.State_STATE_FAILED:
		v.State = health.Failed
	case state == linkv1.State_STATE_PAUSED:
		v.State = health.Waiting
	case meta.IsStatusConditionFalse(p.spoke.Status.Conditions, hubv1.ConnectedCondition):
		v.State = health.Unreachable
	}
	return v
}

// counts returns the hub's, if they are about this generation.
func (c column) counts() map[health.State]int32 {
	s := c.Object.GetPolicyStatus()
	if s.Clusters == nil || s.ObservedGeneration != c.Object.GetGeneration() {
		return nil
	}
	return map[health.State]int32{
		health.Ready: s.Clusters.Ready, health.Progressing: s.Clusters.Progressing, health.Waiting: s.Clusters.Waiting,
		health.Failed: s.Clusters.Failed, health.Unreachable: s.Clusters.Unreachable,
	}
}
