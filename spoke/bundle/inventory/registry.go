package inventory

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/kube"
	"github.com/hubward/hubward/internal/names"
)

// Registry has the inventories of one cluster. It knows which bundle holds an object, and
// which bundles want it, so that an object can pass from one to another without being deleted.
type Registry struct {
	writer    client.Writer
	namespace string

	// notify is told of each bundle that should look at its objects again.
	notify func(kinds.Key)

	mu      sync.Mutex
	bundles map[kinds.Key]*record
	holders map[ID]kinds.Key
}

type record struct {
	// inventory belongs to the worker that reconciles the bundle.
	inventory *Inventory

	// saved identifies what the Secret holds. Until there is one, it stands for an empty inventory.
	saved     names.Digest
	hasSecret bool

	// tracked has the saved inventory's IDs.
	tracked sets.Set[ID]

	// wanted has the objects that the bundle has as of generation.
	wanted     sets.Set[ID]
	generation int64
}

// Load reads a cluster's inventories. One that cannot be read counts as empty, so its bundle
// deletes nothing, and takes back the objects that carry its mark.
func Load(ctx context.Context, api client.Reader, writer client.Writer, namespace string, notify func(kinds.Key)) (*Registry, error) {
	var secrets corev1.SecretList
	if err := api.List(ctx, &secrets, client.InNamespace(namespace), client.MatchingFields{"type": spokev1.InventorySecretType}); err != nil {
		return nil, fmt.Errorf("listing the bundles' inventories: %w", err)
	}
	r := &Registry{writer: writer, namespace: namespace, notify: notify, bundles: map[kinds.Key]*record{}, holders: map[ID]kinds.Key{}}
	for i := range secrets.Items {
		key, inv, err := decode(&secrets.Items[i])
		if err != nil {
			log.FromContext(ctx).Error(err, "Ignoring an inventory")
			continue
		}
		r.bundles[key] = &record{inventory: inv, saved: names.DigestOf(encode(key, inv)), hasSecret: true}
		r.publish(key, inv)
		notify(key)
	}
	return r, nil
}

// record returns a bundle's record, and creates it if need be. The caller holds mu.
func (r *Registry) record(key kinds.Key) *record {
	if r.bundles[key] == nil {
		empty := &Inventory{Entries: map[ID]Entry{}}
		r.bundles[key] = &record{inventory: empty, saved: names.DigestOf(encode(key, empty))}
	}
	return r.bundles[key]
}

// Of returns a bundle's inventory, which only its own worker may use.
func (r *Registry) Of(key kinds.Key) *Inventory {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.record(key).inventory
}

// nameFor names a bundle in the status of another. A tenant learns no name from outside its namespace.
func nameFor(reader, other kinds.Key) string {
	if reader.Namespace != "" && other.Namespace != reader.Namespace {
		return "bundle from outside this namespace"
	}
	return other.String()
}

// Holder names the bundle other than key that holds an object, if there is one.
func (r *Registry) Holder(id ID, key kinds.Key) (string, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	holder, held := r.holders[id]
	return nameFor(key, holder), held && holder != key
}

// Want records which objects a bundle has in a generation. With nil, they stay as they were,
// as for a generation that cannot be rendered.
func (r *Registry) Want(key kinds.Key, generation int64, wanted sets.Set[ID]) {
	r.mu.Lock()
	defer r.mu.Unlock()
	own := r.record(key)
	if own.generation = generation; wanted != nil {
		changed := own.wanted.SymmetricDifference(wanted)
		own.wanted = wanted
		r.notifyOthers(key, changed)
	}
}

// AlsoWant adds to what a bundle wants, before all of that is known.
func (r *Registry) AlsoWant(key kinds.Key, id ID) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if own := r.record(key); !own.wanted.Has(id) {
		own.wanted = own.wanted.Clone().Insert(id)
		r.notifyOthers(key, sets.New(id))
	}
}

// HasRendered reports whether the registry knows which objects a generation of a bundle wants.
func (r *Registry) HasRendered(key kinds.Key, generation int64) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.bundles[key] != nil && r.bundles[key].generation == generation
}

// WantedBy names the bundles other than key that want an object.
func (r *Registry) WantedBy(id ID, key kinds.Key) (others []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for other, record := range r.bundles {
		if other != key && record.wanted.Has(id) {
			others = append(others, nameFor(key, other))
		}
	}
	slices.Sort(others)
	return others
}

// WantedByAnother reports whether a bundle other than key wants an object.
func (r *Registry) WantedByAnother(id ID, key kinds.Key) bool { return len(r.WantedBy(id, key)) > 0 }

// Save writes a bundle's inventory if it has changed. If another bundle has meanwhile got one of
// its objects, it drops that entry, and returns kube.ErrStale.
func (r *Registry) Save(ctx context.Context, key kinds.Key) error {
	own, err := r.reserve(key)
	if err != nil {
		return err
	}
	data := encode(key, own.inventory)
	if names.DigestOf(data) == own.saved {
		return nil
	}
	secret := secretFor(r.namespace, key)
	packed, err := compress(data)
	if secret.Data = map[string][]byte{dataKey: packed}; err != nil {
		return err
	}
	if own.hasSecret {
		err = r.writer.Update(ctx, secret)
	}
	if !own.hasSecret || apierrors.IsNotFound(err) {
		if err = r.writer.Create(ctx, secret); apierrors.IsAlreadyExists(err) {
			err = r.writer.Update(ctx, secret)
		}
	}
	if err != nil {
		return fmt.Errorf("writing the inventory, the Secret %s/%s: %w", secret.Namespace, secret.Name, err)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	own.saved, own.hasSecret = names.DigestOf(data), true
	r.publish(key, own.inventory)
	return nil
}

// reserve makes a bundle the holder of what it is about to save.
func (r *Registry) reserve(key kinds.Key) (_ *record, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	own := r.record(key)
	for id := range held(own.inventory) {
		if holder, taken := r.holders[id]; taken && holder != key {
			delete(own.inventory.Entries, id)
			own.inventory.Releases = slices.DeleteFunc(own.inventory.Releases, func(release ID) bool { return release == id })
			err = fmt.Errorf("%w: %s has just taken the %s", kube.ErrStale, holder, id)
		} else {
			r.holders[id] = key
		}
	}
	return own, err
}

// publish makes a saved inventory known to the other bundles. The caller holds mu.
func (r *Registry) publish(key kinds.Key, inv *Inventory) {
	holds, released := held(inv), sets.New[ID]()
	for id, holder := range r.holders {
		if holder == key && !holds.Has(id) {
			released.Insert(id)
			delete(r.holders, id)
		}
	}
	for id := range holds {
		if _, taken := r.holders[id]; !taken {
			r.holders[id] = key
		}
	}
	r.record(key).tracked = sets.New(slices.Collect(maps.Keys(inv.Entries))...).Insert(inv.Releases...)
	r.notifyOthers(key, released)
}

// notifyOthers tells the bundles that have or want any of these objects. The caller holds mu.
func (r *Registry) notifyOthers(key kinds.Key, changed sets.Set[ID]) {
	ids := changed.UnsortedList()
	for other, record := range r.bundles {
		if other != key && (record.wanted.HasAny(ids...) || record.tracked.HasAny(ids...)) {
			r.notify(other)
		}
	}
}

func held(inv *Inventory) sets.Set[ID] {
	ids := sets.New(inv.Releases...)
	for id, entry := range inv.Entries {
		if entry.Left == "" {
			ids.Insert(id)
		}
	}
	return ids
}

// Delete forgets a bundle. Whatever objects it still has stay on the cluster.
func (r *Registry) Delete(ctx context.Context, key kinds.Key) error {
	r.mu.Lock()
	stored := r.record(key).hasSecret
	r.mu.Unlock()
	if secret := secretFor(r.namespace, key); stored {
		if err := r.writer.Delete(ctx, secret); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("deleting the inventory %s: %w", secret.Name, err)
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.publish(key, &Inventory{})
	r.notifyOthers(key, r.bundles[key].wanted)
	delete(r.bundles, key)
	return nil
}
