package delivery

import (
	"cmp"
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/wire"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
	"github.com/hubward/hubward/spoke/provider"
)

// pass is one reconcile of one key. Its steps return the object's holding less
// what the intent alone decides, or nil if the cluster does not hold it.
type pass struct {
	cluster   *provider.Cluster
	clusterID types.UID
	key       kinds.Key
	kind      *kinds.Kind
	intent    intent
	memory    *memory

	// writing is the content that writes are for, if any.
	writing *content
}

// apply makes the cluster hold the intent's content. A change is tried as a dry
// run first: if the cluster will not have it, the record and the copies must
// stay those of the version that it does have.
func (p *pass) apply(ctx context.Context) (*linkv1.Holding, error) {
	want, held := p.intent.content, p.memory.held
	if err := p.ensureNamespace(ctx, want.apply); err != nil {
		// With its record, it will follow the namespace even if the hub is away.
		return nil, cmp.Or(p.remember(ctx, want), err)
	}
	if held == nil || held == want {
		return p.hold(ctx, want)
	}
	live := p.empty()
	_, refusal := p.write(ctx, client.NewDryRunClient(p.cluster.GetClient()), live, func() error {
		p.kind.SetSpec(live, want.object.DeepCopyObject().(spokev1.Object))
		return nil
	})
	if refusal == nil {
		return p.hold(ctx, want)
	}
	_, err := p.hold(ctx, held)
	return nil, errors.Join(refusal, err)
}

func (p *pass) remember(ctx context.Context, want *content) error {
	p.writing = want
	if err := p.writeRecord(ctx, want.apply); err != nil {
		return err
	}
	p.memory.held = want
	return nil
}

func (p *pass) hold(ctx context.Context, want *content) (*linkv1.Holding, error) {
	if err := p.remember(ctx, want); err != nil {
		return nil, err
	}
	live, err := p.get(ctx, p.cluster.GetClient())
	if err != nil {
		return nil, err
	}
	if err := p.check(live); err != nil {
		return nil, err
	}
	if live.GetDeletionTimestamp() != nil {
		return progressing(), nil
	}

	copies := make([]spokev1.ReferenceVersion, len(want.copies))
	var paused error
	for i, c := range want.copies {
		// A paused copy shows on the hub, but holds nothing else back.
		if copies[i], err = p.writeCopy(ctx, c); isPause(err) {
			paused = err
		} else if err != nil {
			return nil, err
		}
	}
	live = p.empty()
	stamp := func() specWrite { return specWrite{live.GetUID(), live.GetGeneration(), want.apply.GetHash()} }
	err = p.ensure(ctx, live, func() error {
		if stamp() != p.memory.spec && !p.kind.SameSpec(live, want.object) {
			p.kind.SetSpec(live, want.object.DeepCopyObject().(spokev1.Object))
		}
		setOrphaned(live, false)
		return nil
	})
	if err != nil {
		return nil, err
	}
	p.memory.spec, p.memory.whole = stamp(), want
	holding := p.summarize(live, copies)
	if p.kind.Namespaced && holding.GetState() != linkv1.State_STATE_READY {
		// Pods of an earlier version read its copies whenever they restart.
		return holding, paused
	}
	return holding, cmp.Or(p.deleteCopies(ctx), paused)
}

// keep leaves the object as it is, but for its Orphaned label. Once the object
// is gone, so are its copies.
func (p *pass) keep(ctx context.Context) (*linkv1.Holding, error) {
	if err := p.deleteRecord(ctx); err != nil {
		return nil, err
	}
	live, err := p.get(ctx, p.cluster.GetAPIReader())
	if err != nil {
		return nil, err
	}
	if live.GetUID() == "" || !p.owns(live) {
		return nil, p.deleteCopies(ctx)
	}
	if orphaned := p.intent.orphaned; orphaned != nil && *orphaned != isOrphaned(live) && !spokev1.IsPaused(live) {
		live = p.empty()
		if err := p.ensure(ctx, live, func() error {
			if live.GetUID() == "" {
				return errBehind
			}
			setOrphaned(live, *orphaned)
			return nil
		}); err != nil {
			return nil, err
		}
		if *orphaned {
			p.event(live, corev1.EventTypeWarning, wire.ReasonOrphaned, "The hub has no policy for it any more, so it stays, and is yours to edit or delete")
		}
	}
	holding := p.summarize(live, nil)
	holding.Orphaned = isOrphaned(live)
	return holding, nil
}

// withdraw deletes the record, the object, and then its copies, which its
// finalizers may still need. If a crash comes in between, the hub says it again.
func (p *pass) withdraw(ctx context.Context) (*linkv1.Holding, error) {
	if err := p.deleteRecord(ctx); err != nil {
		return nil, err
	}
	live, err := p.get(ctx, p.cluster.GetAPIReader())
	if err != nil {
		return nil, err
	}
	if live.GetUID() != "" && p.owns(live) {
		if err := p.delete(ctx, live); err != nil {
			return progressing(), err
		}
		if live.GetDeletionTimestamp() == nil {
			p.event(live, corev1.EventTypeNormal, "Withdrawn", "The hub has withdrawn it from this cluster")
		}
		if len(live.GetFinalizers()) > 0 {
			return progressing(), nil
		}
	}
	// The hub takes a released object for one that is undone.
	if p.cluster.Failures.InEffect(p.key) {
		return progressing(), p.deleteCopies(ctx)
	}
	return nil, p.deleteCopies(ctx)
}

func (p *pass) empty() spokev1.Object {
	obj := p.kind.New()
	obj.SetNamespace(p.key.Namespace)
	obj.SetName(p.key.Name)
	return obj
}

// get returns an object with no UID if there is none.
func (p *pass) get(ctx context.Context, reader client.Reader) (spokev1.Object, error) {
	live := p.empty()
	if err := reader.Get(ctx, p.key.NamespacedName(), live); err != nil && !apierrors.IsNotFound(err) {
		return nil, failure("reading", live, err)
	}
	return live, nil
}

func isOrphaned(obj client.Object) bool { return obj.GetLabels()[spokev1.OrphanedLabel] == "true" }

// setOrphaned changes an object that has labels.
func setOrphaned(obj client.Object, orphaned bool) {
	if orphaned {
		obj.GetLabels()[spokev1.OrphanedLabel] = "true"
	} else {
		delete(obj.GetLabels(), spokev1.OrphanedLabel)
	}
}
