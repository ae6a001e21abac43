package status

import (
	"cmp"
	"context"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hubward/hubward/internal/fleet/placement"
	"github.com/hubward/hubward/internal/fleet/revision"
)

// reconcileDeleted deletes the history of a deleted policy once it has been kept for long enough.
func (r *policyReconciler) reconcileDeleted(ctx context.Context, state *policyState) (requeueAfter time.Duration, _ error) {
	record, recorded := r.catalog.Deleted(state.key)
	wait := time.Until(record.At.Add(revision.KeepDeleted))
	if wait <= 0 && (recorded || r.catalog.HasLeftovers(state.key)) {
		return 0, r.deleteLeftovers(ctx, state)
	}
	r.forget(state.key)
	return max(wait, 0), nil
}

// deleteLeftovers deletes the revisions of a deleted policy, unless it has been created again
// or may still be. The catalog may lack either, so it asks the API server.
func (r *policyReconciler) deleteLeftovers(ctx context.Context, state *policyState) error {
	stored, err := revision.List(ctx, r.api, r.catalog.Namespace(), state.key)
	if err != nil {
		return err
	}
	if version, err := r.liveVersion(ctx, state.key); err != nil || version != "" {
		return err
	}
	records, err := revision.ListDeleted(ctx, r.api, r.catalog.Namespace(), state.key)
	if err != nil || (len(records) > 0 && time.Since(records[0].At) < revision.KeepDeleted) {
		return err
	}
	if err = revision.Delete(ctx, r.client, stored...); err == nil && len(records) > 0 {
		err = records[0].Delete(ctx, r.client)
	}
	state.savedAt, state.saved = time.Now(), nil
	return err
}

// welcomeBack deals with the history that a deleted policy has left to a new one of its name.
// The new one goes on with it if its spec is in there, beside a stable revision. For any other it
// is set aside, or clusters would be given the deleted policy's content until their stage.
func (r *policyReconciler) welcomeBack(ctx context.Context, policy *placement.Policy, state *policyState) error {
	record, recorded := r.catalog.Deleted(policy.Key)
	if !recorded {
		return nil
	}
	// The record is written before the cache must show that the policy is being deleted.
	if version, err := r.liveVersion(ctx, policy.Key); err != nil || version != policy.Object.GetResourceVersion() {
		return cmp.Or(err, errPolicyStale)
	}
	wanted := revision.Wanted{History: policy.Plan.History.SetAside(), Snapshots: revision.SnapshotsOf(policy.Revisions)}
	if policy.Plan.History.Stable() != "" && slices.ContainsFunc(policy.Revisions, func(s revision.Stored) bool { return s.Spec == policy.Spec }) {
		wanted.History = policy.Plan.History
		wanted.Decisions = []revision.Decision{{Annotation: revision.Returned, Value: string(policy.Object.GetUID()), At: metav1.Now()}}
	}
	// The record goes last, so that a crash leaves it for another attempt.
	err := revision.Save(ctx, r.client, r.catalog.Namespace(), policy.Key, policy.Revisions, wanted)
	if err == nil {
		err = record.Delete(ctx, r.client)
	}
	state.savedAt, state.savedFor, state.saved = time.Now(), policy.Object.GetUID(), nil
	return cmp.Or(err, errRevisionsStale)
}
