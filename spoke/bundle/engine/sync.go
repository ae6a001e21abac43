package engine

import (
	"context"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kube"
	"github.com/hubward/hubward/spoke/bundle/apply"
	"github.com/hubward/hubward/spoke/bundle/inventory"
	"github.com/hubward/hubward/spoke/bundle/release"
)

// syncer reconciles one bundle, and remembers what need not be worked out again.
type syncer struct {
	*reconciler

	target *apply.Cluster

	// bundle is the object that is being reconciled.
	bundle spokev1.AnyBundle

	// plan is for the bundle's spec. applied is the last one that was written whole, until writes
	// for a newer one begin. Its drift is repaired while the newer one cannot be applied.
	plan, applied *plan
	failure       planFailure

	// uninstall is the operation that runs a deleted bundle's hooks.
	uninstall *release.Run

	// watched has the kinds that this reconcile has needed.
	watched sets.Set[schema.GroupVersionResource]

	// bound is true once the RoleBinding of a Bundle's identity is known to exist.
	bound bool

	// checkedAt is when every object was last read, and leftAt when some were first found to have left the bundle.
	checkedAt, leftAt time.Time

	progress
}

func (s *syncer) reconcile(ctx context.Context, b spokev1.AnyBundle) (requeueAfter time.Duration, err error) {
	s.adopt(b)
	s.watched = sets.New[schema.GroupVersionResource]()
	switch {
	case b.GetDeletionTimestamp() == nil:
		if err := kube.AddFinalizer(ctx, s.cluster.GetClient(), b, spokev1.BundleFinalizer); err != nil {
			return 0, err
		}
		err = s.sync(ctx)
	case controllerutil.ContainsFinalizer(b, spokev1.BundleFinalizer):
		if err = s.remove(ctx); err == nil {
			return 0, kube.RemoveFinalizer(ctx, s.cluster.GetClient(), b, spokev1.BundleFinalizer)
		}
	default:
		return 0, nil
	}
	return s.report(ctx, err)
}

// sync returns nil if every object of the bundle is applied, and no other is left to delete.
func (s *syncer) sync(ctx context.Context) error {
	s.bundle.GetStatus().ObservedReferences = s.secretVersions(ctx)
	if err := s.ensureRights(ctx); err != nil {
		s.target.WatchOnly(nil)
		s.registry.Want(s.target.Key, s.bundle.GetGeneration(), nil)
		s.plan, s.applied = nil, nil
		return err
	}
	defer s.trimWatches()
	blocked := s.checkDependencies(ctx)
	err := s.updatePlan(ctx, blocked)
	if err == nil {
		err = s.carryOut(ctx, s.plan, blocked)
	}
	// A hook may stop the old version on purpose, as for a migration.
	if s.applied != nil && s.applied != s.plan && (s.plan == nil || s.plan.run == nil || !s.plan.run.Pending()) {
		// The status is about the newer version, whatever comes of this.
		_, _ = s.applied.set.Locate(ctx)
		_ = s.applied.set.Repair(ctx, true)
	}
	return err
}

func (s *syncer) carryOut(ctx context.Context, p *plan, blocked error) error {
	wanted, err := s.announce(ctx, p)
	if err != nil {
		return err
	}
	if time.Since(s.checkedAt) >= s.resync {
		s.checkedAt = time.Now()
		p.set.Recheck()
	}
	inv := s.target.Inventory()
	if inv.Applied == p.version && (p.run == nil || p.run.Done()) {
		s.applied = p
		err = s.repair(ctx, p)
	} else if err = blocked; blocked == nil || p.started {
		err = s.roll(ctx, p)
	}
	if err != nil {
		return err
	}
	for _, id := range slices.Clone(inv.Releases) {
		if !wanted.Has(id) {
			if err := release.Forget(ctx, s.target, id); err != nil {
				return err
			}
		}
	}
	if p.set.IsRolling() {
		return nil
	}
	if pruned, err := s.prune(ctx, wanted); err != nil || !pruned {
		return err
	}
	// An autoscaler may have gone, and left a field to the bundle.
	p.set.Recheck()
	return s.repair(ctx, p)
}

// announce tells the other bundles which objects this one wants, and lets go of those that they want.
func (s *syncer) announce(ctx context.Context, p *plan) (sets.Set[inventory.ID], error) {
	wanted, err := p.set.Locate(ctx)
	if err == nil && p.run != nil {
		wanted.Insert(releaseOf(s.bundle))
	}
	if s.registry.Want(s.target.Key, s.bundle.GetGeneration(), wanted); err != nil {
		return nil, err
	}
	return wanted, s.target.Offer(ctx, wanted)
}

func (s *syncer) repair(ctx context.Context, p *plan) error {
	err := p.set.Repair(ctx, false)
	if err != nil {
		// Somebody may have deleted the namespace. If so, the next reconcile fills it again.
		_ = s.target.EnsureNamespace(ctx, s.bundle.GetTargetNamespace())
	}
	return err
}

// roll takes the steps of a new version, as far as they go without waiting. What it has written is
// saved in the inventory at the end of the reconcile, together with the bundle's health.
func (s *syncer) roll(ctx context.Context, p *plan) error {
	checked := p.run == nil || !p.run.Begun()
	if checked {
		if err := s.begin(ctx, p); err != nil {
			return err
		}
	}
	if p.run != nil {
		err := p.run.Before(ctx)
		if err == nil && (p.run.HasHooksBefore() || !checked) {
			err = p.set.Check(ctx)
		}
		if err != nil {
			return err
		}
	}
	// From here on the cluster has neither version whole.
	inv := s.target.Inventory()
	s.applied, inv.Applied = nil, 0
	if err := p.set.Apply(ctx); err != nil {
		return err
	}
	if p.run != nil {
		if err := p.run.After(ctx); err != nil {
			return err
		}
	}
	s.applied, inv.Applied = p, p.version
	return nil
}

// begin writes nothing unless a dry run of the whole version finds no fault. That needs the
// target namespace, so this comes first.
func (s *syncer) begin(ctx context.Context, p *plan) error {
	p.set.BeforeHooks = p.run != nil && p.run.HasHooksBefore()
	defer func() { p.set.BeforeHooks = false }()
	var err error
	if target := s.bundle.GetTargetNamespace(); s.cluster.GetClient().Get(ctx, client.ObjectKey{Name: target}, &corev1.Namespace{}) != nil {
		err = s.target.EnsureNamespace(ctx, target)
	}
	if err == nil {
		err = p.set.Check(ctx)
	}
	if err == nil && p.run != nil {
		err = p.run.CheckHooks(ctx)
	}
	if p.started = err == nil; err != nil || p.run == nil {
		return err
	}
	if err := p.set.ApplyEarly(ctx); err != nil {
		return err
	}
	return p.run.Begin(ctx)
}

// trimWatches ends the watches that the bundle no longer needs.
func (s *syncer) trimWatches() {
	for _, p := range []*plan{s.plan, s.applied} {
		if p != nil {
			s.watched = s.watched.Union(p.set.Resources())
		}
	}
	if s.uninstall != nil || (s.plan != nil && s.plan.run != nil && !s.plan.run.Done()) {
		s.watched.Insert(batchv1.SchemeGroupVersion.WithResource("jobs"), corev1.SchemeGroupVersion.WithResource("pods"))
	}
	s.target.WatchOnly(s.watched)
}
