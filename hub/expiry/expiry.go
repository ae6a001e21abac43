// Package expiry deletes what the hub keeps only for a time: Tombstones, Approvals, and the
// snapshots of Secrets that no revision has any more.
package expiry

import (
	"cmp"
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/hub/feed"
	"github.com/hubward/hubward/internal/fleet/placement"
)

// The chart's admission policy limits this to the hub's own types of Secret.
// +kubebuilder:rbac:groups="",namespace=hubward-system,resources=secrets,verbs=delete

const (
	keepApprovals = 7 * 24 * time.Hour

	// keepUnused outlasts a restore that brings a snapshot back before its revision.
	keepUnused    = time.Hour
	sweepInterval = 10 * time.Minute

	callTimeout = 30 * time.Second
)

// Setup adds the leader's controllers to the manager.
func Setup(mgr manager.Manager, catalog *placement.Catalog, catalogFeed *feed.Feed) error {
	snapshots := &sweeper{client: mgr.GetClient(), catalog: catalog}
	return errors.Join(
		expire(mgr, "tombstone-expiry", &hubv1.Tombstone{}, func(t *hubv1.Tombstone) time.Time { return t.Spec.ExpiresAt.Time }),
		expire(mgr, "approval-expiry", &hubv1.Approval{}, func(a *hubv1.Approval) time.Time { return a.CreationTimestamp.Add(keepApprovals) }),
		mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
			wait.UntilWithContext(ctx, func(ctx context.Context) {
				if catalogFeed.WaitUntilFilled(ctx) != nil {
					return
				}
				if err := snapshots.sweep(ctx, time.Now()); err != nil && ctx.Err() == nil {
					log.FromContext(ctx).Error(err, "Could not delete the unused snapshots")
				}
			}, sweepInterval)
			return nil
		})),
	)
}

// expire deletes each object of a kind when its time has come.
func expire[T client.Object](mgr manager.Manager, name string, example T, expiresAt func(T) time.Time) error {
	return builder.ControllerManagedBy(mgr).
		Named(name).
		For(example).
		WithOptions(controller.Options{ReconciliationTimeout: callTimeout}).
		Complete(reconcile.AsReconciler(mgr.GetClient(), expirer[T]{mgr.GetClient(), expiresAt}))
}

type expirer[T client.Object] struct {
	client    client.Writer
	expiresAt func(T) time.Time
}

// Reconcile deletes an object that has expired.
func (e expirer[T]) Reconcile(ctx context.Context, obj T) (reconcile.Result, error) {
	if wait := time.Until(e.expiresAt(obj)); wait > 0 {
		return reconcile.Result{RequeueAfter: wait}, nil
	}
	err := e.client.Delete(ctx, obj, client.Preconditions{ResourceVersion: new(obj.GetResourceVersion())})
	return reconcile.Result{}, client.IgnoreNotFound(err)
}

type sweeper struct {
	client  client.Client
	catalog *placement.Catalog

	// unusedSince is by the snapshot's name.
	unusedSince map[string]time.Time
}

// sweep deletes the snapshots that have been unused for keepUnused.
func (s *sweeper) sweep(ctx context.Context, now time.Time) error {
	var snapshots corev1.SecretList
	if err := s.client.List(ctx, &snapshots, client.InNamespace(s.catalog.Namespace()), client.MatchingLabels{hubv1.ShareLabel: placement.SnapshotLabelValue}); err != nil {
		return err
	}
	used, before := s.catalog.SnapshotsInUse(), s.unusedSince
	s.unusedSince = map[string]time.Time{}
	var errs []error
	for _, secret := range snapshots.Items {
		if used.Has(secret.Name) {
			continue
		}
		if s.unusedSince[secret.Name] = cmp.Or(before[secret.Name], now); now.Sub(s.unusedSince[secret.Name]) >= keepUnused {
			errs = append(errs, client.IgnoreNotFound(s.client.Delete(ctx, &secret)))
		}
	}
	return errors.Join(errs...)
}
