package engine

import (
	"cmp"
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/bundle"
	"github.com/hubward/hubward/internal/text"
	"github.com/hubward/hubward/spoke/bundle/inventory"
	"github.com/hubward/hubward/spoke/bundle/problem"
	"github.com/hubward/hubward/spoke/bundle/release"
)

// prune deletes the objects that have left the bundle. It returns no error once they are gone, and
// says whether there were any.
func (s *syncer) prune(ctx context.Context, wanted sets.Set[inventory.ID]) (bool, error) {
	leftovers, resources, err := s.target.Leftovers(ctx, wanted, s.ofOwnRelease)
	if s.watched = s.watched.Union(resources); err != nil {
		return false, err
	}
	if len(leftovers) > 0 {
		if err := s.awaitHandOver(ctx, "deleting "+text.Count(len(leftovers), "object")+", beginning with the "+leftovers[0].String()); err != nil {
			return false, err
		}
		if err := s.target.Prune(ctx, leftovers); err != nil {
			return false, err
		}
	}
	pruned := !s.leftAt.IsZero()
	s.leftAt = time.Time{}
	return pruned, nil
}

func (s *syncer) ofOwnRelease(obj *bundle.Object) bool {
	return slices.ContainsFunc(s.target.Inventory().Releases, func(id inventory.ID) bool { return release.Has(id, obj) })
}

// remove is the finalizer. It returns nil once the bundle may go.
func (s *syncer) remove(ctx context.Context) error {
	if leaves, err := s.leavesObjects(ctx); err != nil || leaves {
		s.uninstall, s.leftAt = nil, time.Time{}
		return err
	}
	defer s.trimWatches()
	inv := s.target.Inventory()
	s.plan, s.applied, inv.Applied = nil, nil, 0
	s.registry.Want(s.target.Key, s.bundle.GetGeneration(), sets.New[inventory.ID]())
	if len(inv.Entries)+len(inv.Releases)+len(inv.OfferedReleases) == 0 {
		return s.registry.Delete(ctx, s.target.Key)
	}
	if err := s.bind(ctx); err != nil {
		return err
	}
	if err := s.handOverReleases(ctx); err != nil {
		return err
	}
	leftovers, resources, err := s.target.Leftovers(ctx, nil, s.ofOwnRelease)
	if s.watched = resources; err != nil {
		return err
	}
	if err := cmp.Or(s.awaitHandOver(ctx, "deleting "+text.Count(len(leftovers), "object")), s.awaitDependents(ctx)); err != nil {
		return err
	}
	if err := s.withDeleteHooks(ctx, func() error { return s.target.Prune(ctx, leftovers) }); err != nil {
		return err
	}
	if err := s.awaitTakers(); err != nil {
		return err
	}
	if kept := inv.KeptObjects(); len(kept) > 0 {
		s.event(corev1.EventTypeNormal, reasons.Kept, "Remove", "These stay on the cluster: %s", text.Some(kept, maxNamed))
	}
	return s.registry.Delete(ctx, s.target.Key)
}

// leavesObjects reports whether a deleted bundle has nothing to remove: because its namespace
// takes everything with it, or because it was deleted by mistake, and the hub will put it back.
func (s *syncer) leavesObjects(ctx context.Context) (bool, error) {
	if s.target.Key.Namespace != "" {
		if namespace, err := s.namespace(ctx); err != nil || namespace.DeletionTimestamp != nil {
			return true, client.IgnoreNotFound(err)
		}
	}
	return s.hubExpects(ctx, s.target.Key)
}

// withDeleteHooks calls prune between the hooks of the bundle's release, and then forgets that.
func (s *syncer) withDeleteHooks(ctx context.Context, prune func() error) error {
	inv := s.target.Inventory()
	if err := s.prepareUninstall(ctx); err != nil {
		return err
	}
	if s.uninstall != nil {
		if err := s.uninstall.Before(ctx); err != nil {
			return err
		}
	}
	if err := prune(); err != nil {
		return err
	}
	if s.uninstall != nil {
		if err := s.uninstall.After(ctx); err != nil {
			return err
		}
	}
	for _, id := range slices.Clone(inv.Releases) {
		if err := release.Forget(ctx, s.target, id); err != nil {
			return err
		}
	}
	s.uninstall = nil
	return nil
}

func (s *syncer) prepareUninstall(ctx context.Context) error {
	releases := s.target.Inventory().Releases
	if len(releases) == 0 {
		return nil
	}
	if s.uninstall != nil {
		if outdated, err := s.uninstall.Outdated(ctx); err != nil || !outdated {
			return err
		}
	}
	hooks, err := s.hooks(ctx)
	if err != nil {
		return err
	}
	run, err := release.Uninstall(ctx, s.target, releases[len(releases)-1], hooks)
	if err == nil {
		s.uninstall = run
	}
	return err
}

// awaitDependents has the bundles that depend on this one go first, if they are being deleted too.
func (s *syncer) awaitDependents(ctx context.Context) error {
	all := s.bundles(ctx)
	for _, other := range all {
		goes := other.GetDeletionTimestamp() != nil && slices.Contains(other.GetFinalizers(), spokev1.BundleFinalizer)
		if goes && slices.Contains(dependenciesOf(other), s.target.Key) && pathBetween(all, s.target.Key, keyOf(other)) == nil {
			return problem.Waiting(reasons.Removing, "the %s depends on it, and goes first", keyOf(other))
		}
	}
	return nil
}
