// Package apply keeps a set of objects on a cluster by server-side apply: it checks a new
// version with a dry run, writes it in a working order, repairs drift, and prunes.
package apply

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/bundle"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/spoke/bundle/access"
	"github.com/hubward/hubward/spoke/bundle/health"
	"github.com/hubward/hubward/spoke/bundle/inventory"
	"github.com/hubward/hubward/spoke/bundle/problem"
)

// parallelCalls is how many objects of one bundle are read or written at once.
const parallelCalls = 8

// Cluster is one bundle's view of its cluster.
type Cluster struct {
	*access.Client

	Registry *inventory.Registry

	// Repaired is told of each object that had drifted, and was put back.
	Repaired func(inventory.ID)
}

// Inventory returns the bundle's inventory.
func (c *Cluster) Inventory() *inventory.Inventory { return c.Registry.Of(c.Key) }

// Save writes the bundle's inventory if it has changed.
func (c *Cluster) Save(ctx context.Context) error { return c.Registry.Save(ctx, c.Key) }

// Options say how a Set is applied.
type Options struct {
	// Namespace is that of the objects which name none.
	Namespace string

	// Manager is the field manager.
	Manager string

	TakeOver spokev1.TakeOver
	Ignored  []Ignored
	Health   health.Checker

	// Owns, if set, recognises objects as the bundle's that it has not marked, as those of its Helm release.
	Owns func(*bundle.Object) bool
}

// Set is one version of a bundle's objects. Only the bundle's worker may use it.
type Set struct {
	*Cluster
	Options

	// BeforeHooks is true while a chart's hooks have yet to run. One of them may delete an object
	// so that an immutable field can change.
	BeforeHooks bool

	// items are in the order in which they are applied.
	items []*item
}

// item is one object of a Set, and what is known of it on the cluster.
type item struct {
	want *bundle.Object
	hash names.Digest

	// shared and early say in which list of Objects it was. A shared one is early too.
	shared, early bool

	// id and resource are zero until the cluster serves the kind.
	id       inventory.ID
	resource access.Resource

	// change is the write that the last inspection called for.
	change *change

	// problem says why the object cannot be written.
	problem error

	// stuck is a pod that the last inspection found to hold up its StatefulSet.
	stuck *metav1.ObjectMeta

	state
}

// state is an object as it was last found to be in line with its manifest.
type state struct {
	uid     types.UID
	version string
	content names.Digest
	health  health.Result
	outcome inventory.Outcome

	// borrowed is true of an object that serves the bundle and is not its own.
	borrowed bool

	// yields is true if a field differs from the manifest, and is left to others. That can end
	// while the object stays the same, as when its autoscaler is deleted.
	yields bool

	// rolling is true from a write that changes a workload's spec until it is ready, and
	// readyAt is when it first seemed so.
	rolling bool
	readyAt time.Time

	repairs *rate.Limiter
}

// Objects are a bundle's objects. Shared and Early ones are written before a chart's hooks.
type Objects struct {
	// Shared are a chart's crds/. As in Helm, one that somebody else has installed is used as it is.
	Shared []*bundle.Object

	Early, Rest []*bundle.Object
}

// NewSet takes over what previous, which may be nil, knows of the objects that are the same in both.
func NewSet(cluster *Cluster, opts Options, objects Objects, previous *Set) (*Set, error) {
	known := map[names.Digest]state{}
	if previous != nil && previous.Manager == opts.Manager && previous.Namespace == opts.Namespace {
		for _, it := range previous.items {
			known[it.hash] = state{uid: it.uid, content: it.content, yields: it.yields, rolling: it.rolling, readyAt: it.readyAt, repairs: it.repairs}
		}
	}
	s := &Set{Cluster: cluster, Options: opts}
	for i, obj := range slices.Concat(objects.Shared, objects.Early, objects.Rest) {
		obj = obj.DeepCopy()
		if err := Normalize(obj); err != nil {
			return nil, fmt.Errorf("%s: %w", bundle.Describe(obj), err)
		}
		data, err := json.Marshal(obj.Object)
		if err != nil {
			return nil, err
		}
		cluster.Mark(obj)
		hash := names.DigestOf(data)
		s.items = append(s.items, &item{want: obj, hash: hash, shared: i < len(objects.Shared), early: i < len(objects.Shared)+len(objects.Early), state: known[hash]})
	}
	slices.SortStableFunc(s.items, func(a, b *item) int { return cmp.Compare(a.rank(), b.rank()) })
	return s, nil
}

func (it *item) rank() int { return rank(it.want.GroupVersionKind().GroupKind()) }

func (it *item) located() bool { return it.id != inventory.ID{} }

func (it *item) String() string { return bundle.Describe(it.want) }

// fail records why the object cannot be written, after its name.
func (it *item) fail(err error) {
	if it.change, it.problem = nil, nil; err != nil {
		it.problem, it.version = fmt.Errorf("%s: %w", it, err), ""
	}
}

// Locate finds the kind of each object, and returns the IDs of all.
func (s *Set) Locate(ctx context.Context) (sets.Set[inventory.ID], error) {
	byID := map[inventory.ID]*item{}
	for _, it := range s.items {
		if s.locate(ctx, it); !it.located() {
			continue
		}
		if byID[it.id] != nil && s.Manager != HelmManager {
			return nil, problem.Stalled(reasons.RenderFailed, "the bundle has the %s twice; remove one", it.id)
		}
		byID[it.id] = it
	}
	// In a chart the last of two wins, as it does in Helm.
	s.items = slices.DeleteFunc(s.items, func(it *item) bool { return it.located() && byID[it.id] != it })
	ids := sets.KeySet(byID)
	for _, it := range s.items {
		// An object whose kind cannot be found just now has not left the bundle, whatever its scope.
		if id := inventory.IDOf(it.want); !it.located() {
			ids.Insert(inventory.ID{Group: id.Group, Kind: id.Kind, Name: id.Name})
			id.Namespace = cmp.Or(id.Namespace, s.Namespace)
			ids.Insert(id)
		}
	}
	return ids, ctx.Err()
}

func (s *Set) locate(ctx context.Context, it *item) {
	resource, err := s.Client.Locate(ctx, it.want, s.Namespace)
	switch it.id, it.resource = (inventory.ID{}), resource; {
	case errors.Is(err, access.ErrUnknownKind) && access.IsBuiltIn(it.want.GroupVersionKind().Group):
		it.fail(problem.Stalled(reasons.ApplyRefused, "%w; correct its apiVersion or kind", err))
	case errors.Is(err, access.ErrUnknownKind):
		it.fail(problem.Waiting(reasons.Progressing, "%w yet", err))
	case err != nil:
		it.fail(problem.Waiting(reasons.Progressing, "%w", err))
	default:
		if err := s.CheckScope(inventory.IDOf(it.want)); err != nil {
			it.fail(problem.Stalled(reasons.ApplyRefused, "%w", err))
		} else {
			it.id = inventory.IDOf(it.want)
		}
	}
}

// Resources returns the kinds of the objects.
func (s *Set) Resources() sets.Set[schema.GroupVersionResource] {
	resources := sets.New[schema.GroupVersionResource]()
	for _, it := range s.items {
		resources.Insert(it.resource.GroupVersionResource)
	}
	return resources
}

// Recheck has the next inspection read every object again, in case an event was missed.
func (s *Set) Recheck() {
	for _, it := range s.items {
		it.version = ""
	}
}

// worstProblem returns the problem of the first object that is stalled, or else of the first that has any.
func worstProblem(items []*item) (worst error) {
	for _, it := range items {
		if problem.IsStalled(it.problem) {
			return it.problem
		}
		worst = cmp.Or(worst, it.problem)
	}
	return worst
}

func inParallel[T any](items []T, do func(T)) {
	var group errgroup.Group
	group.SetLimit(parallelCalls)
	for _, it := range items {
		group.Go(func() error {
			do(it)
			return nil
		})
	}
	_ = group.Wait() // No call returns an error.
}
