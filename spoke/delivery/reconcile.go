package delivery

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/kube"
	"github.com/hubward/hubward/internal/wire"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
	"github.com/hubward/hubward/spoke/provider"
)

// syncer reconciles one key once. apply, keep and withdraw return the object's status,
// or nil if the cluster does not have the object.
type syncer struct {
	cluster   *provider.Cluster
	clock     clock.PassiveClock
	clusterID types.UID
	key       kinds.Key
	intent    intent
	history   *history
	batches   *batches

	// kind is nil if this spoke is older than the kind.
	kind *kinds.Kind

	// writing is the content that writes are for, if any.
	writing *content

	// storeAfter, unless zero, is how long the record may still wait for its batch.
	storeAfter time.Duration
}

// sync carries out the intent, and returns what to tell the hub, even with an error.
func (s *syncer) sync(ctx context.Context) (status *linkv1.ObjectStatus, err error) {
	switch {
	case s.kind == nil:
	case s.intent.withdraw:
		status, err = s.withdraw(ctx)
	case s.intent.content != nil:
		status, err = s.apply(ctx)
		// The hub hears of no outcome before the record is stored, so whatever it shows as ready is repaired without it.
		mayWait := errors.Is(err, kube.ErrStale) || (err == nil && status.GetState() == linkv1.State_STATE_PROGRESSING)
		var storeErr error
		s.storeAfter, storeErr = s.batches.store(ctx, s.key, mayWait)
		err = cmp.Or(storeErr, err)
	default:
		status, err = s.keep(ctx)
	}
	if err != nil {
		if status = statusOfError(err); s.intent.withdraw && len(status.GetCauses()) > 0 {
			status.Causes[0].Reason = reasons.WithdrawalBlocked
		}
	}
	if refused := s.intent.refused; refused != nil {
		status = statusWith(linkv1.State_STATE_FAILED, refused.reason, refused.message)
	}
	if status != nil {
		status.Key, status.Hash = wire.Key(s.key), s.intent.hash()
		status.Orphaned = ptr.Deref(s.intent.orphaned, status.GetOrphaned())
	}
	if err == nil && (status == nil || s.intent.withdraw) {
		status = cmp.Or(s.blockedRemoval(), status)
	}
	return status, err
}

// apply makes the cluster hold the intent's content. A change is tried as a dry
// run first: if the cluster refuses it, the record and the copies must
// remain those of the version that it has.
func (s *syncer) apply(ctx context.Context) (*linkv1.ObjectStatus, error) {
	want, recorded := s.intent.content, s.history.recorded
	if err := s.ensureNamespace(ctx, want.apply); err != nil {
		// Once recorded, the object is created when the namespace is, even without the hub.
		return nil, cmp.Or(s.record(ctx, want, false), err)
	}
	if recorded == nil || recorded == want {
		return s.applyContent(ctx, want)
	}
	live := s.empty()
	_, refusal := s.write(ctx, client.NewDryRunClient(s.cluster.GetClient()), live, func() error {
		s.kind.SetSpec(live, want.object.DeepCopyObject().(spokev1.Object))
		return nil
	})
	if refusal == nil {
		return s.applyContent(ctx, want)
	}
	_, err := s.applyContent(ctx, recorded)
	return nil, errors.Join(refusal, err)
}

func (s *syncer) applyContent(ctx context.Context, want *content) (*linkv1.ObjectStatus, error) {
	live, err := s.get(ctx, s.cluster.GetClient())
	if err != nil {
		return nil, err
	}
	if err := s.record(ctx, want, live.GetUID() == ""); err != nil {
		return nil, err
	}
	if err := s.check(live); err != nil {
		return nil, err
	}
	if live.GetDeletionTimestamp() != nil {
		return progressing(), nil
	}

	copies := make([]spokev1.ReferenceVersion, len(want.copies))
	var paused error
	for i, c := range want.copies {
		// A paused copy shows on the hub, but does not stop the other writes.
		if copies[i], err = s.writeCopy(ctx, c); isPause(err) {
			paused = err
		} else if err != nil {
			return nil, err
		}
	}
	live = s.empty()
	current := func() specWrite { return specWrite{live.GetUID(), live.GetGeneration(), want.apply.GetHash()} }
	err = s.ensure(ctx, live, func() error {
		if live.GetUID() == "" || (current() != s.history.spec && !s.kind.SameSpec(live, want.object)) {
			s.kind.SetSpec(live, want.object.DeepCopyObject().(spokev1.Object))
			s.batches.annotate(s.key, live)
		}
		if live.GetUID() == "" && s.kind.IsBundle {
			live.SetFinalizers([]string{spokev1.BundleFinalizer}) // The engine would first spend a write on it.
		}
		setOrphaned(live, false)
		delete(live.GetAnnotations(), spokev1.RetiredAnnotation)
		return nil
	})
	if err != nil {
		return nil, err
	}
	s.history.spec, s.history.applied = current(), want
	status := s.statusOf(live, copies)
	if s.kind.PodsReadReferences && status.GetState() != linkv1.State_STATE_READY {
		return status, paused
	}
	return status, cmp.Or(s.deleteCopies(ctx), paused)
}

// keep leaves the object as it is, but for its Orphaned label. Once the object
// is gone, so are its copies.
func (s *syncer) keep(ctx context.Context) (*linkv1.ObjectStatus, error) {
	if err := s.deleteRecord(ctx); err != nil {
		return nil, err
	}
	live, err := s.get(ctx, s.cluster.GetAPIReader())
	if err != nil {
		return nil, err
	}
	if live.GetUID() == "" || !s.owns(live) {
		return nil, s.deleteCopies(ctx)
	}
	if orphaned := s.intent.orphaned; orphaned != nil && *orphaned != isOrphaned(live) && !spokev1.IsPaused(live) {
		live = s.empty()
		if err := s.ensure(ctx, live, func() error {
			if live.GetUID() == "" {
				return kube.ErrStale
			}
			setOrphaned(live, *orphaned)
			return nil
		}); err != nil {
			return nil, err
		}
		if *orphaned {
			s.event(live, corev1.EventTypeWarning, reasons.Orphaned, "The hub has no policy for it any more, so it stays, and is yours to edit or delete")
		}
	}
	status := s.statusOf(live, nil)
	status.Orphaned = isOrphaned(live)
	return status, nil
}

// withdraw deletes the record, the object, and then its copies, which its
// finalizers may still need. After a crash in between, the hub repeats the instruction.
func (s *syncer) withdraw(ctx context.Context) (*linkv1.ObjectStatus, error) {
	if err := s.deleteRecord(ctx); err != nil {
		return nil, err
	}
	live, err := s.get(ctx, s.cluster.GetAPIReader())
	if err != nil {
		return nil, err
	}
	if live.GetUID() != "" {
		if !s.owns(live) {
			return nil, s.deleteCopies(ctx) // What the nodes have under its name is not ours to wait for.
		}
		if err := s.markRetired(ctx, live); err != nil {
			return progressing(), err
		}
		if err := s.delete(ctx, live); err != nil {
			return progressing(), err
		}
		if live.GetDeletionTimestamp() == nil {
			s.event(live, corev1.EventTypeNormal, reasons.Withdrawn, "The hub has withdrawn it from this cluster")
		}
		if len(live.GetFinalizers()) > 0 {
			return s.finalizing(live), nil
		}
	}
	// The hub treats a released object as undone, so wait for the nodes.
	if s.cluster.Failures.InEffect(s.key) {
		return progressing(), s.deleteCopies(ctx)
	}
	return nil, s.deleteCopies(ctx)
}

// markRetired tells a Function that is about to be deleted whether any copy of it needs its
// subscription. Without the mark, as after a deletion by hand, only an orphan removes that.
func (s *syncer) markRetired(ctx context.Context, live spokev1.Object) error {
	f, isFunction := live.(*spokev1.Function)
	if !isFunction || !f.Spec.CleanupSubscription || f.DeletionTimestamp != nil {
		return nil
	}
	retired := strconv.FormatBool(!s.intent.moved)
	if f.Annotations[spokev1.RetiredAnnotation] == retired {
		return nil
	}
	if err := s.check(f); err != nil {
		return err
	}
	metav1.SetMetaDataAnnotation(&f.ObjectMeta, spokev1.RetiredAnnotation, retired)
	return wrapError("writing", f, s.cluster.GetClient().Update(ctx, f))
}

func (s *syncer) empty() spokev1.Object {
	obj := s.kind.New()
	obj.SetNamespace(s.key.Namespace)
	obj.SetName(s.key.Name)
	return obj
}

// get returns an object with no UID if there is none.
func (s *syncer) get(ctx context.Context, reader client.Reader) (spokev1.Object, error) {
	live := s.empty()
	if err := reader.Get(ctx, s.key.NamespacedName(), live); err != nil && !apierrors.IsNotFound(err) {
		return nil, wrapError("reading", live, err)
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
