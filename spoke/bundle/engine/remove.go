package engine

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/bundle"
	"github.com/hubward/hubward/internal/text"
	"github.com/hubward/hubward/spoke/bundle/apply"
	"github.com/hubward/hubward/spoke/bundle/inventory"
	"github.com/hubward/hubward/spoke/bundle/problem"
	"github.com/hubward/hubward/spoke/bundle/release"
)

const (
	// handOverTime is how long an object that has left a bundle is spared. Two edits that move it to
	// another bundle, or withdraw a bundle and those that depend on it, arrive one after the other.
	handOverTime = 5 * time.Second

	// maxRenderWait is how long a bundle whose objects are not known yet, as while it receives
	// its archive, holds up the deletions of others.
	maxRenderWait = 2 * time.Minute
)

// prune deletes the objects that have left the bundle, and returns nil once they are gone.
func (s *syncer) prune(ctx context.Context, wanted sets.Set[inventory.ID]) error {
	leftovers, resources, err := s.target.Leftovers(ctx, wanted, s.ofOwnRelease)
	if s.watched = s.watched.Union(resources); err != nil {
		return err
	}
	if len(leftovers) == 0 {
		s.leftAt = time.Time{}
		return nil
	}
	if err := s.awaitHandOver(ctx, "deleting "+text.Count(len(leftovers), "object")+", beginning with the "+leftovers[0].String()); err != nil {
		return err
	}
	if err := s.target.Prune(ctx, leftovers); err != nil {
		return err
	}
	s.leftAt = time.Time{}
	return nil
}

func (s *syncer) ofOwnRelease(obj *bundle.Object) bool {
	return slices.ContainsFunc(s.target.Inventory().Releases, func(id inventory.ID) bool { return release.Has(id, obj) })
}

// awaitHandOver returns nil once no other bundle can be about to want what this one will delete.
func (s *syncer) awaitHandOver(ctx context.Context, doing string) error {
	if s.leftAt.IsZero() {
		s.leftAt = time.Now()
	}
	if time.Since(s.leftAt) < handOverTime {
		return problem.Waiting(reasons.Removing, "%s", doing)
	}
	for _, other := range s.bundles(ctx) {
		key := keyOf(other)
		sameScope := key.Namespace == "" || s.target.Key.Namespace == "" || key.Namespace == s.target.Key.Namespace
		since := s.leftAt
		if ready := conditions.Get(other, meta.ReadyCondition); ready != nil && ready.Reason == reasons.SourcePending && ready.ObservedGeneration == other.GetGeneration() {
			since = ready.LastTransitionTime.Time
		}
		if sameScope && other.GetDeletionTimestamp() == nil && !s.registry.HasRendered(key, other.GetGeneration()) && time.Since(since) < maxRenderWait {
			return problem.Waiting(reasons.Removing, "%s, once it is known that no other bundle wants it", doing)
		}
	}
	return nil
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
	if len(inv.Entries)+len(inv.Releases) == 0 {
		return s.registry.Delete(ctx, s.target.Key)
	}
	if err := s.bind(ctx); err != nil {
		return err
	}
	leftovers, resources, err := s.target.Leftovers(ctx, nil, s.ofOwnRelease)
	if s.watched = resources; err != nil {
		return err
	}
	if leftovers, err = s.handOverRelease(ctx, leftovers); err != nil {
		return err
	}
	if err := cmp.Or(s.awaitHandOver(ctx, "deleting "+text.Count(len(leftovers), "object")), s.awaitDependents(ctx)); err != nil {
		return err
	}
	if err := s.withDeleteHooks(ctx, func() error { return s.target.Prune(ctx, leftovers) }); err != nil {
		return err
	}
	if kept := inv.KeptObjects(); len(kept) > 0 {
		s.event(corev1.EventTypeNormal, reasons.Kept, "Remove", "These stay on the cluster: %s", text.Some(kept, maxNamed))
	}
	return s.registry.Delete(ctx, s.target.Key)
}

// handOverRelease leaves a release, with all its objects, to a bundle that wants it, as when a
// policy is renamed. It returns the leftovers that are still this bundle's.
func (s *syncer) handOverRelease(ctx context.Context, leftovers []*apply.Leftover) ([]*apply.Leftover, error) {
	inv := s.target.Inventory()
	if !slices.ContainsFunc(inv.Releases, func(id inventory.ID) bool { return s.registry.WantedByAnother(id, s.target.Key) }) {
		return leftovers, nil
	}
	leftovers = slices.DeleteFunc(leftovers, func(l *apply.Leftover) bool {
		goesAlong := s.ofOwnRelease(l.Object())
		if goesAlong {
			delete(inv.Entries, l.ID)
		}
		return goesAlong
	})
	inv.Releases, s.uninstall, s.leftAt = nil, nil, time.Time{}
	return leftovers, s.target.Save(ctx)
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
		if _, err := s.uninstall.Before(ctx); err != nil {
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
