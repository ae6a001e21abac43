package fleet

import (
	"slices"

	fluxmeta "github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/sets"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/api/reasons"
	"github.com/hubward/hubward/internal/fleet/health"
	"github.com/hubward/hubward/internal/fleet/rollout"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

// The kinds that a Model is made of, besides Tombstones and the policies.
const (
	SpokeKind     = "Spoke"
	ReportKind    = "SpokeReport"
	ContractKind  = "Contract"
	RevisionKind  = "ControllerRevision"
	SecretKind    = "Secret"
	ConfigMapKind = "ConfigMap"
	WindowKind    = "MaintenanceWindow"
	GrantKind     = "ClusterGrant"
	ViewKind      = "FleetView"
)

// infer corrects the states that depend on a kind which the user may not read. Without
// its Secret, for example, a policy seems to have failed everywhere. Such a place gets
// the state that its cluster reported, if that agrees with the counts in the policy's
// status. Otherwise it is Unknown, unless the status counts every place alike.
func infer(policy hubv1.Policy, places []Place, missing sets.Set[string]) {
	cursor := policy.GetPolicyStatus().Rollout
	// The revisions matter only while clusters may have an earlier one.
	needsHistory := cursor != nil && (cursor.Phase.HasFailed() || (policy.GetPolicySpec().Rollout != nil && cursor.Phase != hubv1.RolloutComplete))

	// They also name the head, once a Secret has changed under a rollout.
	needsHistory = needsHistory || rollout.StagesSecrets(policy)

	tally := map[health.State]int32{}
	for i := range places {
		p := &places[i]
		if p.Spoke != nil && failsOnlyForUser(policy, *p, missing) {
			p.Evaluation, p.Inferred = asReported(*p), true
		}
		p.Inferred = p.Inferred || missing.Has(ReportKind) || (needsHistory && missing.Has(RevisionKind)) ||
			(p.State == health.Progressing && missing.Has(WindowKind)) || (policy.GetNamespace() != "" && missing.Has(GrantKind))
		tally[p.State]++
	}

	counts := statusCounts(policy)
	for i := range places {
		if p := &places[i]; p.Inferred && tally[p.State] != counts[p.State] {
			p.State = Unknown
			for state, n := range counts {
				if int(n) == len(places) {
					p.State = state
				}
			}
		}
	}
}

// failsOnlyForUser reports whether a place has a fault only because the user may not read a kind.
func failsOnlyForUser(policy hubv1.Policy, p Place, missing sets.Set[string]) bool {
	if awaitsSource(p) {
		return missing.Has(RevisionKind)
	}
	if p.State != health.Failed || len(p.Causes) == 0 {
		return false
	}
	switch cause := p.Causes[0]; cause.Reason {
	case reasons.ReferenceNotShared:
		hubAgrees := conditions.GetReason(policy, fluxmeta.ReadyCondition) == cause.Reason ||
			slices.Contains(policy.GetPolicyStatus().Problems, hubv1.Problem{Cluster: p.Spoke.Name, Cause: cause})
		return missing.HasAny(SecretKind, ConfigMapKind) && !hubAgrees
	case reasons.SnapshotMissing:
		return missing.Has(SecretKind)
	case reasons.RevisionMissing:
		return missing.Has(RevisionKind)
	default:
		return false
	}
}

// awaitsSource reports whether the model has no digest for a place's chart or artifact.
func awaitsSource(p Place) bool {
	return len(p.Causes) > 0 && p.Causes[0].Reason == reasons.SourcePending
}

// asReported evaluates a place on the assumption that its cluster has the right content.
func asReported(p Place) health.Evaluation {
	v := health.Evaluation{State: health.Progressing, Causes: p.Entry.Causes, Current: p.Entry.PackedObjectStatus != nil}
	switch state := p.Entry.GetState(); {
	case state == linkv1.State_STATE_READY:
		v.State = health.Ready
	case state == linkv1.State_STATE_FAILED:
		v.State = health.Failed
	case state == linkv1.State_STATE_PAUSED:
		v.State = health.Waiting
	case meta.IsStatusConditionFalse(p.Spoke.Status.Conditions, hubv1.ConnectedCondition):
		v.State = health.Unreachable
	}
	return v
}

// statusCounts returns the counts in a policy's status, if they are about this generation.
func statusCounts(policy hubv1.Policy) map[health.State]int32 {
	s := policy.GetPolicyStatus()
	if s.Clusters == nil || s.ObservedGeneration != policy.GetGeneration() {
		return nil
	}
	return map[health.State]int32{
		health.Ready: s.Clusters.Ready, health.Progressing: s.Clusters.Progressing, health.Waiting: s.Clusters.Waiting,
		health.Failed: s.Clusters.Failed, health.Unreachable: s.Clusters.Unreachable,
	}
}
