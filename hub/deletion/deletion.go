// Package deletion turns the deletion of a policy into a Tombstone, which is
// the only evidence on which a deleted policy's objects are withdrawn. It keeps the
// policy's spec for `hubward undelete`, and holds the Tombstones of a mass deletion.
package deletion

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/api/reasons"
	"github.com/hubward/hubward/hub/announce"
	"github.com/hubward/hubward/hub/reports"
	"github.com/hubward/hubward/internal/fleet/placement"
	"github.com/hubward/hubward/internal/fleet/revision"
	"github.com/hubward/hubward/internal/fleet/rollout"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/kube"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/internal/tombstone"
)

const (
	// finalizerTimeout is how long a policy waits for a Tombstone that cannot be written. Its objects
	// are then orphaned.
	finalizerTimeout = time.Minute

	retryInterval = 2 * time.Second
)

type reconciler struct {
	hub     cluster.Cluster
	catalog *placement.Catalog
	reports *reports.Store
	brake   rollout.Brake

	// api is not cached.
	api client.Client

	// missedFinalizer has the keys of the policies that were deleted before they got their finalizer.
	// Gateways do not wait for the finalizer, so those may have been delivered.
	missedFinalizer sync.Map

	// failingSince has, by a policy's UID, the time of the first failure to write its Tombstone. The
	// timeout counts from then and not from the deletion, when the hub may have been down.
	failingSince sync.Map
}

// Reconcile gives a live policy its finalizer, and a deleted one its Tombstone.
func (r *reconciler) Reconcile(ctx context.Context, key kinds.Key) (reconcile.Result, error) {
	// The mark is taken first, so the cache that is read next has seen that deletion.
	_, missedFinalizer := r.missedFinalizer.LoadAndDelete(key)
	result, err := r.reconcile(ctx, key, missedFinalizer)
	if missedFinalizer && (err != nil || !result.IsZero()) {
		r.missedFinalizer.Store(key, true)
	}
	return result, err
}

func (r *reconciler) reconcile(ctx context.Context, key kinds.Key, missedFinalizer bool) (reconcile.Result, error) {
	policy := kinds.Named(key.Kind).NewPolicy()
	err := r.hub.GetClient().Get(ctx, key.NamespacedName(), policy)
	switch {
	case apierrors.IsNotFound(err) && missedFinalizer:
		return reconcile.Result{}, r.writeTombstone(ctx, key, policy)
	case apierrors.IsNotFound(err):
		return reconcile.Result{}, nil
	case err != nil:
		return reconcile.Result{}, err
	case policy.GetDeletionTimestamp() == nil:
		if err := kube.AddFinalizer(ctx, r.hub.GetClient(), policy, hubv1.TombstoneFinalizer); err != nil {
			return kube.RequeueIfStale(reconcile.Result{}, r.announce(policy, err))
		}
		return reconcile.Result{}, r.announce(policy, r.deleteTombstone(ctx, key))
	case controllerutil.ContainsFinalizer(policy, hubv1.TombstoneFinalizer):
		return r.finalize(ctx, key, policy)
	default:
		return reconcile.Result{}, nil
	}
}

func (r *reconciler) finalize(ctx context.Context, key kinds.Key, policy hubv1.Policy) (reconcile.Result, error) {
	// A stale cache may still show the finalizer. Acting on that would write the Tombstone again, and
	// delete the revisions of a new policy with the same name.
	on, err := kube.StillHasFinalizer(ctx, r.hub.GetAPIReader(), policy, hubv1.TombstoneFinalizer)
	if !on {
		return reconcile.Result{}, err
	}
	// The record comes first. Revisions with only a Tombstone are leftovers, and get deleted.
	unrecorded := r.announce(policy, revision.SaveDeleted(ctx, r.api, r.catalog.Namespace(), policy, time.Now()))
	note := "Clusters withdraw its objects, unless it goes because its CRD does, or along with too many others"
	if policy.GetPolicySpec().DeletionPolicy == hubv1.DeletionOrphan {
		note = "Clusters keep its objects as Orphaned"
		err = client.IgnoreNotFound(r.hub.GetClient().Delete(ctx, tombstone.For(key)))
	} else {
		err = r.writeTombstone(ctx, key, policy)
	}
	if err != nil {
		r.hub.GetEventRecorder(names.Hub).Eventf(policy, nil, corev1.EventTypeWarning, reasons.TombstoneFailed, "Delete",
			"Clusters may keep this policy's objects as Orphaned: %v", err)
	}
	// A quota or an admission rule that refuses the record will still do so in a minute.
	if err != nil || (unrecorded != nil && !apierrors.IsForbidden(unrecorded) && !apierrors.IsInvalid(unrecorded)) {
		if since, _ := r.failingSince.LoadOrStore(policy.GetUID(), time.Now()); time.Since(since.(time.Time)) < finalizerTimeout {
			return reconcile.Result{RequeueAfter: retryInterval}, nil
		}
	}
	r.failingSince.Delete(policy.GetUID())
	if unrecorded == nil {
		note += "; hubward undelete brings it back for seven days"
	} else if err := r.deleteRevisions(ctx, key); err != nil {
		log.FromContext(ctx).Error(r.announce(policy, err), "Could not delete the revisions of a deleted policy")
	}
	if err := kube.RemoveFinalizer(ctx, r.hub.GetClient(), policy, hubv1.TombstoneFinalizer); err != nil {
		return kube.RequeueIfStale(reconcile.Result{}, r.announce(policy, err))
	}
	if err == nil {
		r.hub.GetEventRecorder(names.Hub).Eventf(policy, nil, corev1.EventTypeNormal, reasons.Deleted, "Delete", "%s", note)
	}
	return reconcile.Result{}, nil
}

func (r *reconciler) announce(policy hubv1.Policy, err error) error {
	return announce.Failure(r.hub.GetEventRecorder(names.Hub), policy, err)
}

// writeTombstone marks the Tombstone as pending if the policy is on enough clusters for the brake.
func (r *reconciler) writeTombstone(ctx context.Context, key kinds.Key, policy hubv1.Policy) error {
	stone := tombstone.Until(key, time.Now().Add(tombstone.Lifetime))
	stone.Spec.Urgent = policy.GetPolicySpec().Urgent
	if n := r.clustersOf(key, policy); r.brake.Holds(policy, n, n) {
		stone.Labels = map[string]string{hubv1.HeldLabel: hubv1.HeldPending}
	}
	return tombstone.Write(ctx, r.hub, kinds.Named(key.Kind).PolicyName, stone)
}

// clustersOf returns how many clusters may have a policy's object. The policy may have no status yet,
// or be unable to select them, and after a restore they may have no reports. So the greater count holds.
func (r *reconciler) clustersOf(key kinds.Key, policy hubv1.Policy) int {
	var placed, reporting int
	if compiled := r.catalog.Policy(key); compiled != nil {
		for _, target := range r.catalog.Targets(compiled) {
			if target.Fault == nil && placement.IsEnrolled(target.Spoke) {
				placed++
			}
		}
		if compiled.HasLostPicks() {
			placed = max(placed, int(compiled.Pick().Count))
		}
	}
	for _, spoke := range r.catalog.Spokes() {
		if r.reports.Observed(spoke.Name, key).Exists {
			reporting++
		}
	}
	return max(reporting, placed+int(ptr.Deref(policy.GetPolicyStatus().HeldWithdrawal, hubv1.HeldWithdrawal{}).Clusters))
}

// deleteRevisions deletes those of a policy that has no record, before another policy can take its
// name. They stay if the policy's CRD is being deleted, because the policy may then be restored.
func (r *reconciler) deleteRevisions(ctx context.Context, key kinds.Key) error {
	if deleted, err := tombstone.CRDIsDeleted(ctx, r.hub, kinds.Named(key.Kind).PolicyName); err != nil || deleted {
		return err
	}
	stored, err := revision.List(ctx, r.api, r.catalog.Namespace(), key)
	if err != nil {
		return err
	}
	return revision.Delete(ctx, r.hub.GetClient(), stored...)
}

// deleteTombstone deletes the Tombstone of a policy that was created again. Otherwise clusters would
// withdraw the new policy's objects if it were later lost or orphaned.
func (r *reconciler) deleteTombstone(ctx context.Context, key kinds.Key) error {
	stale := tombstone.For(key)
	if err := r.hub.GetClient().Get(ctx, client.ObjectKeyFromObject(stale), stale); err != nil {
		return client.IgnoreNotFound(err)
	}
	// The cache may still show the deleted policy that the Tombstone is for.
	policy := kinds.Named(key.Kind).NewPolicy()
	if err := r.hub.GetAPIReader().Get(ctx, key.NamespacedName(), policy); err != nil || policy.GetDeletionTimestamp() != nil {
		return client.IgnoreNotFound(err)
	}
	return client.IgnoreNotFound(r.hub.GetClient().Delete(ctx, stale, client.Preconditions{ResourceVersion: &stale.ResourceVersion}))
}
