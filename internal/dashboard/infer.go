package dashboard

import (
	"slices"

	fluxmeta "github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/sets"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/hub/render"
	"github.com/hubward/hubward/hub/status"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

// unknown is the standing of a place that the user's rights do not reveal, and of
// every place while the hub is not running.
const unknown status.Standing = "Unknown"

// infer mends the verdicts that depend on a kind which the user may not read.
// Without its Secret, say, a policy looks failed everywhere. Such a place takes
// its cluster's own word instead, as far as the hub's counts bear that out.
func (c column) infer(missing sets.Set[string]) {
	cursor := c.Object.GetPolicyStatus().Rollout
	// Only while clusters may hold an earlier revision does the history matter.
	needsHistory := cursor != nil && (cursor.Phase.HasFailed() || (c.Object.GetPolicySpec().Rollout != nil && cursor.Phase != hubv1.RolloutComplete))

	tally := map[status.Standing]int32{}
	for i := range c.places {
		p := &c.places[i]
		if p.spoke != nil && c.isArtefact(*p, missing) {
			p.Verdict, p.inferred = ownWord(*p), true
		}
		p.inferred = p.inferred || missing.Has(reportKind) || (needsHistory && missing.Has(revisionKind))
		tally[p.Standing]++
	}

	counts := c.counts()
	for i := range c.places {
		if p := &c.places[i]; p.inferred && tally[p.Standing] != counts[p.Standing] {
			p.Standing = unknown
			for standing, n := range counts {
				if int(n) == len(c.places) {
					p.Standing = standing
				}
			}
		}
	}
}

// isArtefact reports whether a place has failed only for want of a missing kind.
func (c column) isArtefact(p place, missing sets.Set[string]) bool {
	if p.Standing != status.Failed || len(p.Causes) == 0 {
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
func ownWord(p place) status.Verdict {
	v := status.Verdict{Standing: status.Progressing, Causes: p.entry.Causes, Current: p.entry.PackedHolding != nil}
	switch state := p.entry.GetState(); {
	case state == linkv1.State_STATE_READY:
		v.Standing = status.Ready
	case state == linkv1.State_STATE_FAILED:
		v.Standing = status.Failed
	case state == linkv1.State_STATE_PAUSED:
		v.Standing = status.Waiting
	case meta.IsStatusConditionFalse(p.spoke.Status.Conditions, hubv1.ConnectedCondition):
		v.Standing = status.Unreachable
	}
	return v
}

// counts returns the hub's, if they are about this generation.
func (c column) counts() map[status.Standing]int32 {
	s := c.Object.GetPolicyStatus()
	if s.Clusters == nil || s.ObservedGeneration != c.Object.GetGeneration() {
		return nil
	}
	return map[status.Standing]int32{
		status.Ready: s.Clusters.Ready, status.Progressing: s.Clusters.Progressing, status.Waiting: s.Clusters.Waiting,
		status.Failed: s.Clusters.Failed, status.Unreachable: s.Clusters.Unreachable,
	}
}
