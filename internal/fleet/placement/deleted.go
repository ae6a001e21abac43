package placement

import (
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/fleet/revision"
	"github.com/hubward/hubward/internal/kinds"
)

// evidence says whether clusters may withdraw the objects of a policy that is gone.
type evidence int

const (
	noTombstone evidence = iota
	heldTombstone
	clearedTombstone
)

// evidenceFor looks at a key's Tombstones. The caller holds mu.
func (c *Catalog) evidenceFor(key kinds.Key) evidence {
	found := noTombstone
	for _, tombstone := range c.tombstones[key] {
		if !metav1.HasLabel(tombstone.ObjectMeta, hubv1.HeldLabel) {
			return clearedTombstone
		}
		found = heldTombstone
	}
	return found
}

// Tombstones returns all Tombstones.
func (c *Catalog) Tombstones() []*hubv1.Tombstone {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return slices.Concat(slices.Collect(maps.Values(c.tombstones))...)
}

// Knows reports whether a key has a policy or a Tombstone.
func (c *Catalog) Knows(key kinds.Key) bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.policies[key] != nil || len(c.tombstones[key]) > 0
}

// Deleted returns the record of the last deleted policy with this key.
func (c *Catalog) Deleted(key kinds.Key) (_ revision.Deleted, ok bool) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	record, ok := c.deleted[key]
	return record, ok
}

// DeletedKeys returns the keys for which Deleted has a record.
func (c *Catalog) DeletedKeys() []kinds.Key {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return slices.Collect(maps.Keys(c.deleted))
}

// HasLeftovers reports whether a policy that was deleted on purpose still has
// revisions.
func (c *Catalog) HasLeftovers(key kinds.Key) bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.policies[key] == nil && len(c.tombstones[key]) > 0 && len(c.revisions[key]) > 0
}

func (c *Catalog) setTombstone(tombstone *hubv1.Tombstone, deleted bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	key := kinds.Key(tombstone.Spec.ObjectReference)
	c.tombstones[key] = slices.DeleteFunc(c.tombstones[key], func(t *hubv1.Tombstone) bool { return t.Name == tombstone.Name })
	if !deleted {
		c.tombstones[key] = append(c.tombstones[key], tombstone)
	} else if len(c.tombstones[key]) == 0 {
		delete(c.tombstones, key)
	}
	c.notify(key, true)
}

func (c *Catalog) setDeleted(obj *appsv1.ControllerRevision, deleted bool) {
	record, ok := revision.DecodeDeleted(obj)
	if !ok {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.deleted[record.Key] = record; deleted {
		delete(c.deleted, record.Key)
	}
	c.notify(record.Key, false)
}
