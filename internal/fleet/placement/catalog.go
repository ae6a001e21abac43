package placement

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/fleet/render"
	"github.com/hubward/hubward/internal/fleet/revision"
	"github.com/hubward/hubward/internal/fleet/window"
	"github.com/hubward/hubward/internal/kinds"
)

// Listener is told of changes to a Catalog. Its methods must neither block nor call the Catalog.
type Listener interface {
	// PolicyChanged reports a change to a policy, its references, its revisions or its Tombstone.
	// affectsSpokes is false if no spoke's decision can have changed.
	PolicyChanged(key kinds.Key, affectsSpokes bool)

	// SpokeChanged reports a change to a Spoke. Either argument may be nil.
	SpokeChanged(before, after *hubv1.Spoke)

	// ContractChanged reports a change to what may run under a Contract.
	ContractChanged(*hubv1.Contract)
}

// Catalog holds everything that placement depends on. On a hub, a feed fills it. What it
// returns is shared, and must not be modified.
type Catalog struct {
	namespace string
	shared    *render.Shared

	mu         sync.RWMutex
	policies   map[kinds.Key]*Policy
	tombstones map[kinds.Key][]*hubv1.Tombstone
	deleted    map[kinds.Key]revision.Deleted
	revisions  map[kinds.Key][]revision.Stored
	spokes     []*hubv1.Spoke   // sorted by name
	windows    []*window.Window // sorted by name
	listeners  []Listener

	// grants are by name. granted has the same grants, by namespace.
	grants  map[string]*hubv1.ClusterGrant
	granted map[string]Grants

	// labels has, by name, the Spokes whose labels are unchecked, held, or have lately passed the brake.
	labels map[string]labelState

	// contracts are by name. byProvider has the same Contracts, by provider and then by namespace,
	// and bySolver by their SolverName and then by name.
	contracts            map[string]*hubv1.Contract
	byProvider, bySolver contractIndex

	// These are for InputsChangedAt.
	spokeChangedAt   map[string]time.Time
	inputChangedAt   map[kinds.Key]time.Time
	windowsChangedAt time.Time
}

// NewCatalog returns an empty catalog for a hub in this namespace.
func NewCatalog(namespace string) *Catalog {
	return &Catalog{
		namespace:  namespace,
		policies:   map[kinds.Key]*Policy{},
		tombstones: map[kinds.Key][]*hubv1.Tombstone{},
		deleted:    map[kinds.Key]revision.Deleted{},
		labels:     map[string]labelState{},
		revisions:  map[kinds.Key][]revision.Stored{},
		shared:     &render.Shared{},
		grants:     map[string]*hubv1.ClusterGrant{},
		granted:    map[string]Grants{},
		contracts:  map[string]*hubv1.Contract{},
		byProvider: contractIndex{},
		bySolver:   contractIndex{},

		spokeChangedAt: map[string]time.Time{},
		inputChangedAt: map[kinds.Key]time.Time{},
	}
}

// Listen adds a listener, for the life of the process.
func (c *Catalog) Listen(l Listener) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.listeners = append(c.listeners, l)
}

// InputsChangedAt returns when the catalog last saw a change to what decides one of
// a spoke's objects, other than its policy: the Spoke's labels, its contracts, the
// windows, or the policy's grants, Secrets and ConfigMaps.
func (c *Catalog) InputsChangedAt(key kinds.Key, spoke string) time.Time {
	c.mu.RLock()
	defer c.mu.RUnlock()
	at := c.spokeChangedAt[spoke]
	if c.windowsChangedAt.After(at) {
		at = c.windowsChangedAt
	}
	if policy := c.policyFor(key, spoke); policy != nil && c.inputChangedAt[policy.Key].After(at) {
		return c.inputChangedAt[policy.Key]
	}
	return at
}

// InStages reports whether the policy for one of a spoke's objects has a revision
// on its way through stages.
func (c *Catalog) InStages(key kinds.Key, spoke string) bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	policy := c.policyFor(key, spoke)
	if policy == nil || policy.Plan == nil {
		return false
	}
	return policy.Plan.Staged() && policy.Plan.Cursor != nil && len(policy.Plan.Cursor.Begun) > 0
}

// Keys returns the keys of all policies.
func (c *Catalog) Keys() []kinds.Key {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return slices.Collect(maps.Keys(c.policies))
}

// Policy returns a policy, or nil.
func (c *Catalog) Policy(key kinds.Key) *Policy {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.policies[key]
}

// Spoke returns a Spoke, or nil.
func (c *Catalog) Spoke(name string) *hubv1.Spoke {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if i, found := c.findSpoke(name); found {
		return c.spokes[i]
	}
	return nil
}

// Spokes returns all Spokes, sorted by name.
func (c *Catalog) Spokes() []*hubv1.Spoke {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return slices.Clone(c.spokes)
}

// CountSpokes returns how many Spokes there are.
func (c *Catalog) CountSpokes() int {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return len(c.spokes)
}

func (c *Catalog) findSpoke(name string) (int, bool) {
	return slices.BinarySearchFunc(c.spokes, name, func(s *hubv1.Spoke, name string) int {
		return strings.Compare(s.Name, name)
	})
}

func (c *Catalog) setSpoke(spoke *hubv1.Spoke, deleted bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var before *hubv1.Spoke
	i, found := c.findSpoke(spoke.Name)
	if found {
		before = c.spokes[i]
		c.spokes = slices.Delete(c.spokes, i, i+1)
	}
	if deleted {
		delete(c.spokeChangedAt, spoke.Name)
		delete(c.labels, spoke.Name)
		spoke = nil
	} else {
		c.spokes = slices.Insert(c.spokes, i, spoke)
		if !PlacedAlike(before, spoke) {
			c.spokeChangedAt[spoke.Name] = time.Now()
			c.setLabels(spoke)
		}
	}
	for _, l := range c.listeners {
		l.SpokeChanged(before, spoke)
	}
}

// PlacedAlike reports whether two versions of a Spoke get the same of every policy. Either may be nil.
func PlacedAlike(a, b *hubv1.Spoke) bool {
	if a == nil || b == nil {
		return a == b
	}
	differs := func(key string) bool { return a.Annotations[key] != b.Annotations[key] }
	return maps.Equal(a.Labels, b.Labels) && a.Spec.TimeZone == b.Spec.TimeZone &&
		!slices.ContainsFunc([]string{hubv1.CheckedLabelsAnnotation, hubv1.KeyAnnotation, hubv1.JoinedAtAnnotation}, differs)
}

func (c *Catalog) setPolicy(kind *kinds.Kind, obj hubv1.Policy, deleted bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	key := kind.Key(obj)
	if deleted {
		delete(c.policies, key)
		delete(c.inputChangedAt, key)
		c.notify(key, true)
		return
	}
	c.recompile(key, obj)
}

func (c *Catalog) setRevision(obj *appsv1.ControllerRevision, deleted bool) {
	stored, ok := revision.Decode(obj)
	if !ok {
		c.setDeleted(obj, deleted)
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	key := stored.Key
	c.revisions[key] = slices.DeleteFunc(slices.Clone(c.revisions[key]), func(s revision.Stored) bool { return s.Name == stored.Name })
	if !deleted {
		c.revisions[key] = append(c.revisions[key], stored)
	} else if len(c.revisions[key]) == 0 {
		delete(c.revisions, key)
	}
	if policy := c.policies[key]; policy != nil {
		c.recompile(key, policy.Object)
	} else {
		c.notify(key, false)
	}
}

func (c *Catalog) recompile(key kinds.Key, obj hubv1.Policy) {
	before, after := c.policies[key], c.compile(key, obj)
	c.policies[key] = after
	c.notify(key, !after.decidesLike(before))
}

func (c *Catalog) notify(key kinds.Key, affectsSpokes bool) {
	for _, l := range c.listeners {
		l.PolicyChanged(key, affectsSpokes)
	}
}
