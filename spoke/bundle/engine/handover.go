package engine

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"

	"github.com/hubward/hubward/api/reasons"
	"github.com/hubward/hubward/spoke/bundle/inventory"
	"github.com/hubward/hubward/spoke/bundle/problem"
)

const (
	// handOverTime is how long an object that has left a bundle is spared. Two edits that move it to
	// another bundle, or withdraw a bundle and those that depend on it, arrive one after the other.
	handOverTime = 5 * time.Second

	// A bundle whose objects are not known yet holds up the deletions of others for this long. The
	// largest archive arrives within maxArchiveWait at 75 kbit/s.
	maxRenderWait  = 2 * time.Minute
	maxArchiveWait = time.Hour
)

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
		if sameScope && other.GetDeletionTimestamp() == nil && !s.registry.HasRendered(key, other.GetGeneration()) && time.Now().Before(awaitedUntil(other, s.leftAt)) {
			return problem.Waiting(reasons.Removing, "%s, once it is known that no other bundle wants it", doing)
		}
	}
	return nil
}

// awaitedUntil returns when a bundle that has not rendered stops holding up a deletion that began at leftAt.
func awaitedUntil(other conditions.Getter, leftAt time.Time) time.Time {
	ready := conditions.Get(other, meta.ReadyCondition)
	if ready != nil && ready.Reason == reasons.SourcePending && ready.ObservedGeneration == other.GetGeneration() {
		return ready.LastTransitionTime.Add(maxArchiveWait)
	}
	return leftAt.Add(maxRenderWait)
}

// handOverReleases offers a deleted bundle's releases, with all their objects, to a bundle that
// wants them, as when a policy is renamed. It returns nil once that one holds them. If it stops
// wanting them first, they are this bundle's to remove again.
func (s *syncer) handOverReleases(ctx context.Context) error {
	inv := s.target.Inventory()
	var own, offered []inventory.ID
	for _, id := range slices.Concat(inv.Releases, inv.OfferedReleases) {
		switch _, taken := s.registry.Holder(id, s.target.Key); {
		case taken:
		case s.registry.WantedByAnother(id, s.target.Key):
			offered = append(offered, id)
		default:
			own = append(own, id)
		}
	}
	if inv.Releases, inv.OfferedReleases = own, offered; len(offered) == 0 {
		return s.target.Save(ctx)
	}
	for id, entry := range inv.Entries {
		entry.Left = cmp.Or(entry.Left, inventory.Offered)
		inv.Entries[id] = entry
	}
	s.uninstall, s.leftAt = nil, time.Time{}
	return cmp.Or(s.target.Save(ctx), s.waitingForTaker(offered[0]))
}

// awaitTakers returns nil once a deleted bundle has no object left that another has yet to take.
// Without its inventory, nobody would delete the object if that one never did.
func (s *syncer) awaitTakers() error {
	for _, entry := range s.target.Inventory().Sorted() {
		if entry.Left == inventory.Offered {
			return s.waitingForTaker(entry.ID)
		}
	}
	return nil
}

func (s *syncer) waitingForTaker(id inventory.ID) error {
	taker := "bundle that wanted it"
	if others := s.registry.WantedBy(id, s.target.Key); len(others) > 0 {
		taker = others[0]
	}
	return problem.Waiting(reasons.Removing, "the %s stays until the %s has taken it over; mend or withdraw that one", id, taker)
}
