package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/bundle"
	"github.com/hubward/hubward/spoke/bundle/access"
	"github.com/hubward/hubward/spoke/bundle/inventory"
	"github.com/hubward/hubward/spoke/bundle/problem"
)

// Leftover is an object of the inventory that is no longer in the bundle.
type Leftover struct {
	inventory.Entry

	resource access.Resource

	// live is nil unless the object is to be deleted.
	live *bundle.Object
	gone bool
	err  error
}

// Offer lets other bundles take those objects that they want, and this one no longer does.
func (c *Cluster) Offer(ctx context.Context, wanted sets.Set[inventory.ID]) error {
	entries, offered := c.Inventory().Entries, false
	for id, entry := range entries {
		if entry.Left == "" && !wanted.Has(id) && c.Registry.WantedByAnother(id, c.Key) {
			entry.Left, offered = inventory.Offered, true
			entries[id] = entry
		}
	}
	if !offered {
		return nil
	}
	return c.Save(ctx)
}

// Leftovers returns the objects to delete, in the order for that, and their kinds. It records which
// others stay, and forgets those that are gone or have become somebody else's. owns is as in Options.
func (c *Cluster) Leftovers(ctx context.Context, wanted sets.Set[inventory.ID], owns func(*bundle.Object) bool) ([]*Leftover, sets.Set[schema.GroupVersionResource], error) {
	inv, resources := c.Inventory(), sets.New[schema.GroupVersionResource]()
	var all []*Leftover
	for id, entry := range inv.Entries {
		if !wanted.Has(id) {
			all = append(all, &Leftover{Entry: entry})
		}
	}
	if len(all) == 0 {
		return nil, resources, nil
	}
	inParallel(all, func(l *Leftover) { l.err = c.classify(ctx, l, owns) })
	var err error
	for _, l := range all {
		resources.Insert(l.resource.GroupVersionResource)
		switch {
		case l.err != nil:
			err = fmt.Errorf("%s has left the bundle, and cannot be read: %w", l.ID, c.Explain(l.err))
		case l.gone:
			delete(inv.Entries, l.ID)
		default:
			inv.Entries[l.ID] = l.Entry
		}
	}
	all = slices.DeleteFunc(all, func(l *Leftover) bool { return l.live == nil })
	slices.SortFunc(all, func(a, b *Leftover) int { return cmp.Or(cmp.Compare(b.rank(), a.rank()), a.Compare(b.ID)) })
	return all, resources, cmp.Or(c.Save(ctx), err)
}

// Object returns the object as it is on the cluster.
func (l *Leftover) Object() *bundle.Object { return l.live }

func (l *Leftover) rank() int { return rank(l.GroupKind()) }

func (c *Cluster) classify(ctx context.Context, l *Leftover, owns func(*bundle.Object) bool) (err error) {
	if _, l.gone = c.Registry.Holder(l.ID, c.Key); l.gone {
		return nil
	}
	l.resource, err = c.Kinds.LookupAnyVersion(ctx, l.GroupKind().WithVersion(l.Version))
	if l.gone = errors.Is(err, access.ErrUnknownKind); l.gone {
		return nil
	} else if err != nil {
		return err
	}
	seen, err := c.Watch(ctx, l.resource, l.ID)
	if err != nil || (l.Left == inventory.Kept && seen != nil && seen.UID == l.UID && seen.Bundle == c.Key) {
		return err
	}
	live, err := c.Get(ctx, l.resource, l.ID)
	switch {
	case err != nil:
		return err
	case live == nil || !c.created(live, l.Entry, owns):
		l.gone = true
	case l.Left == inventory.Kept, live.GetDeletionTimestamp() == nil && (bundle.Stays(live) || spokev1.IsPaused(live)):
		l.Left, l.UID = inventory.Kept, live.GetUID()
	case c.Registry.WantedByAnother(l.ID, c.Key):
		l.Left = inventory.Offered
	default:
		l.Left, l.live = "", live
	}
	return nil
}

// created reports whether an object is the one that an entry stands for, and has not passed to
// another bundle. An entry lacks the UID only if the spoke stopped just as it created the object.
func (c *Cluster) created(live *bundle.Object, entry inventory.Entry, owns func(*bundle.Object) bool) bool {
	mark, marked := access.MarkOf(live)
	switch {
	case marked && mark != c.Key && entry.Left != "":
		return false
	case entry.UID == live.GetUID():
		return true
	default:
		return entry.UID == "" && ((marked && mark == c.Key) || (owns != nil && owns(live)))
	}
}

// Prune deletes leftovers, and returns nil once all are gone. Nothing else goes while a custom
// resource is left, because its finalizer may need an operator of the same bundle.
func (c *Cluster) Prune(ctx context.Context, leftovers []*Leftover) error {
	var remaining error
	for stage := range byRank(leftovers, (*Leftover).rank) {
		inParallel(stage, func(l *Leftover) { l.live, l.err = c.Delete(ctx, l.resource, l.live) })
		for _, l := range stage {
			switch {
			case l.err != nil && !problem.IsStalled(remaining):
				remaining = fmt.Errorf("%s cannot be deleted: %w", l.ID, c.Explain(l.err))
			case l.err != nil:
			case l.live != nil:
				remaining = cmp.Or(remaining, problem.Waiting(reasons.Removing, "%s is being deleted%s", l.ID, finalizersOf(l.live)))
			default:
				log.FromContext(ctx).V(1).Info("Deleted an object", "deleted", l.String())
				delete(c.Inventory().Entries, l.ID)
			}
		}
		if remaining != nil && stage[0].rank() == customRank {
			break
		}
	}
	return cmp.Or(c.Save(ctx), remaining)
}
