package placement

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/fleet/render"
	"github.com/hubward/hubward/internal/fleet/revision"
	"github.com/hubward/hubward/internal/fleet/rollout"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/wire"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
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
	tombstones map[kinds.Key]sets.Set[string]
	revisions  map[kinds.Key][]revision.Stored
	spokes     []*hubv1.Spoke // sorted by name
	listeners  []Listener

	// contracts are by name. byProvider has the same Contracts, by provider and then by namespace.
	contracts  map[string]*hubv1.Contract
	byProvider map[string]map[string]*hubv1.Contract

	// These are for InputsChangedAt.
	spokeChangedAt  map[string]time.Time
	sharedChangedAt map[kinds.Key]time.Time
}

// NewCatalog returns an empty catalog for a hub in this namespace.
func NewCatalog(namespace string) *Catalog {
	return &Catalog{
		namespace:  namespace,
		policies:   map[kinds.Key]*Policy{},
		tombstones: map[kinds.Key]sets.Set[string]{},
		revisions:  map[kinds.Key][]revision.Stored{},
		shared:     &render.Shared{},
		contracts:  map[string]*hubv1.Contract{},
		byProvider: map[string]map[string]*hubv1.Contract{},

		spokeChangedAt:  map[string]time.Time{},
		sharedChangedAt: map[kinds.Key]time.Time{},
	}
}

// Listen adds a listener, for the life of the process.
func (c *Catalog) Listen(l Listener) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.listeners = append(c.listeners, l)
}

// Decide says what the spoke should do with one object, given what it has of that object.
// For Apply it also returns the content.
func (c *Catalog) Decide(key kinds.Key, spoke *hubv1.Spoke, observed rollout.Observed) (Action, *linkv1.Apply) {
	d := c.Explain(key, spoke, observed)
	return d.Action, d.Apply
}

// Explain is Decide, with the grounds for the decision.
func (c *Catalog) Explain(key kinds.Key, spoke *hubv1.Spoke, observed rollout.Observed) Decision {
	c.mu.RLock()
	defer c.mu.RUnlock()
	var d Decision
	policy, contract := c.policyFor(key, spoke.Name), c.byProvider[spoke.Name][key.Namespace]
	if contract != nil {
		d = c.decideBought(key, policy, contract)
	} else {
		d = decide(policy, len(c.tombstones[key]) > 0, policy != nil && policy.Selects(spoke))
	}
	if d.Action == Apply {
		d = policy.serve(spoke, observed)
	}
	if d.Action == Keep && policy != nil {
		if apply := policy.rekey(spoke, observed); apply != nil {
			d = Decision{Action: Apply, Why: "the cluster gets what it has again, under a keyed hash", Apply: apply}
		}
	}
	if d.Action == Apply && contract != nil {
		d.Apply.Key, d.Apply.Contract, d.Apply.CreateNamespace = wire.Key(key), contract.Name, false
	}
	return d
}

// policyFor returns the policy for one of a spoke's objects, or nil.
func (c *Catalog) policyFor(key kinds.Key, spoke string) *Policy {
	if contract := c.byProvider[spoke][key.Namespace]; contract != nil {
		return c.contractPolicy(key, contract)
	}
	return c.policies[key]
}

// InputsChangedAt returns when the catalog last saw a change to what decides one of
// a spoke's objects, other than its policy: the Spoke's labels, its contracts, or the
// policy's Secrets and ConfigMaps.
func (c *Catalog) InputsChangedAt(key kinds.Key, spoke string) time.Time {
	c.mu.RLock()
	defer c.mu.RUnlock()
	at := c.spokeChangedAt[spoke]
	if policy := c.policyFor(key, spoke); policy != nil && c.sharedChangedAt[policy.Key].After(at) {
		return c.sharedChangedAt[policy.Key]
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

// HasLeftovers reports whether a policy that was deleted on purpose still has
// revisions.
func (c *Catalog) HasLeftovers(key kinds.Key) bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.policies[key] == nil && len(c.tombstones[key]) > 0 && len(c.revisions[key]) > 0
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
		spoke = nil
	} else {
		c.spokes = slices.Insert(c.spokes, i, spoke)
		if before == nil || !maps.Equal(before.Labels, spoke.Labels) {
			c.spokeChangedAt[spoke.Name] = time.Now()
		}
	}
	for _, l := range c.listeners {
		l.SpokeChanged(before, spoke)
	}
}

func (c *Catalog) setPolicy(kind *kinds.Kind, obj hubv1.Policy, deleted bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	key := kind.Key(obj)
	if deleted {
		delete(c.policies, key)
		delete(c.sharedChangedAt, key)
		c.notify(key, true)
		return
	}
	c.recompile(key, obj)
}

func (c *Catalog) setTombstone(tombstone *hubv1.Tombstone, deleted bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	key := kinds.Key(tombstone.Spec.ObjectReference)
	if !deleted {
		c.tombstones[key] = c.tombstones[key].Clone().Insert(tombstone.Name)
	} else if c.tombstones[key].Delete(tombstone.Name).Len() == 0 {
		delete(c.tombstones, key)
	}
	c.notify(key, true)
}

func (c *Catalog) setSecret(secret *corev1.Secret, deleted bool) {
	attachment := &linkv1.Attachment{Type: string(secret.Type), Data: secret.Data}
	c.setShared(render.SharedKey{Kind: spokev1.SecretReference, Namespace: secret.Namespace, Name: secret.Name}, attachment, deleted)
}

func (c *Catalog) setConfigMap(configMap *corev1.ConfigMap, deleted bool) {
	attachment := &linkv1.Attachment{Data: configMap.BinaryData, Text: configMap.Data}
	c.setShared(render.SharedKey{Kind: spokev1.ConfigMapReference, Namespace: configMap.Namespace, Name: configMap.Name}, attachment, deleted)
}

func (c *Catalog) setShared(shared render.SharedKey, attachment *linkv1.Attachment, deleted bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if deleted {
		attachment = nil
	}
	if c.shared.Set(shared, attachment) {
		c.rerender(func(r *render.Renderer) bool { return r.Forget(shared) })
	}
}

// rerender tells the listeners of each policy that has a renderer for which forget returns true. The
// caller holds mu.
func (c *Catalog) rerender(forget func(*render.Renderer) bool) {
	for key, policy := range c.policies {
		for _, renderer := range policy.renderers {
			if forget(renderer) {
				c.sharedChangedAt[key] = time.Now()
				c.notify(key, true)
			}
		}
	}
}

func (c *Catalog) setRevision(obj *appsv1.ControllerRevision, deleted bool) {
	stored, ok := revision.Decode(obj)
	if !ok {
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
