package delivery

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/kube"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

// errBehind means that the cache has yet to show a change.
var errBehind = errors.New("the cache is behind")

var writes = promauto.With(metrics.Registry).NewCounterVec(prometheus.CounterOpts{
	Name: "hubward_delivery_writes_total",
	Help: "Writes of delivered objects, their copies and their records.",
}, []string{"operation"})

// obstacle is a state that only a person can change.
type obstacle struct {
	state   linkv1.State
	reason  string
	message string
}

func (o *obstacle) Error() string { return o.message }

func isPause(err error) bool {
	o, ok := errors.AsType[*obstacle](err)
	return ok && o.state == linkv1.State_STATE_PAUSED
}

// memory is what earlier passes over a key have seen and written.
type memory struct {
	// objects has an item for each object of the key, by describe.
	objects map[string]sighting

	// held is the content of the record.
	held *content

	// whole is the content that was last seen to be in place. Any write for it
	// since then is a repair.
	whole *content

	// spec is the last write of the delivered object's spec.
	spec specWrite
}

type sighting struct {
	uid     types.UID
	version string

	// madeAt is set from our creation of the object until the cache shows it.
	madeAt time.Time
}

// specWrite recognises a spec that is ours though it differs from what was
// sent, because the API server added defaults or a webhook changed it.
type specWrite struct {
	uid        types.UID
	generation int64
	hash       uint64
}

func describe(obj client.Object) string {
	return reflect.TypeOf(obj).Elem().Name() + " " + obj.GetName()
}

// deliveredAs returns the key that an object is marked with.
func deliveredAs(obj client.Object) (kinds.Key, bool) {
	return kinds.ParseKey(obj.GetAnnotations()[spokev1.DeliveredAsAnnotation])
}

// owns reports whether an existing object is this key's. One that has lost its
// mark while we watched still is. One that was made on another cluster is only if
// this cluster should hold the key too, as after a migration of the whole cluster.
func (p *pass) owns(obj client.Object) bool {
	key, _ := deliveredAs(obj)
	return (key == p.key && (p.intent.content != nil || !spokev1.MadeElsewhere(obj, p.clusterID))) || p.memory.objects[describe(obj)].uid == obj.GetUID()
}

// check returns an obstacle if an existing object must not be written.
func (p *pass) check(obj client.Object) error {
	switch seen := p.memory.objects[describe(obj)]; {
	case obj.GetUID() == "" && time.Since(seen.madeAt) < behindDelay:
		// The API server would validate it all over again, only to refuse it.
		return errBehind
	case obj.GetUID() == "":
		return nil
	case kube.Behind(obj.GetResourceVersion(), seen.version):
		return errBehind
	case !p.owns(obj):
		return &obstacle{linkv1.State_STATE_FAILED, reasonConflict,
			fmt.Sprintf("the %s exists, and Hubward did not make it; delete it, or give the policy another name", describe(obj))}
	case spokev1.IsPaused(obj):
		return &obstacle{linkv1.State_STATE_PAUSED, reasonPaused,
			fmt.Sprintf(`the cluster's owner has paused the %s with the annotation %s: "false"`, describe(obj), spokev1.ManagedAnnotation)}
	}
	return nil
}

// ensure reads obj, marks it as this key's, and writes it if mutate changes it.
func (p *pass) ensure(ctx context.Context, obj client.Object, mutate func() error) error {
	result, err := p.write(ctx, p.cluster.GetClient(), obj, mutate)
	if err != nil {
		return err
	}
	if p.memory.objects == nil {
		p.memory.objects = map[string]sighting{}
	}
	seen := sighting{uid: obj.GetUID(), version: obj.GetResourceVersion()}
	if result == controllerutil.OperationResultCreated {
		seen.madeAt = time.Now()
	}
	p.memory.objects[describe(obj)] = seen
	if result != controllerutil.OperationResultNone {
		writes.WithLabelValues(string(result)).Inc()
		log.FromContext(ctx).Info("Wrote "+describe(obj), "operation", result)
		if p.memory.whole != nil && p.memory.whole == p.writing {
			p.noteRepair(obj)
		}
	}
	return nil
}

func (p *pass) write(ctx context.Context, c client.Client, obj client.Object, mutate func() error) (controllerutil.OperationResult, error) {
	// Strict, so that a CRD older than this program drops no field silently.
	result, err := controllerutil.CreateOrUpdate(ctx, client.WithFieldValidation(c, "Strict"), obj, func() error {
		if err := p.check(obj); err != nil {
			return err
		}
		obj.SetLabels(labels.Merge(obj.GetLabels(), labels.Set{spokev1.DeliveredLabel: "true"}))
		obj.SetAnnotations(labels.Merge(obj.GetAnnotations(), labels.Set{spokev1.DeliveredAsAnnotation: p.key.String()}))
		if obj.GetUID() == "" || spokev1.MadeElsewhere(obj, p.clusterID) {
			obj.GetAnnotations()[spokev1.DeliveredToAnnotation] = string(p.clusterID)
		}
		return mutate()
	})
	return result, failure("writing", obj, err)
}

// delete removes an existing object, if it is this key's.
func (p *pass) delete(ctx context.Context, obj client.Object) error {
	if !p.owns(obj) || obj.GetDeletionTimestamp() != nil {
		return nil
	}
	if err := p.check(obj); err != nil {
		return err
	}
	err := p.cluster.GetClient().Delete(ctx, obj, client.Preconditions{UID: new(obj.GetUID()), ResourceVersion: new(obj.GetResourceVersion())})
	if err != nil {
		return failure("deleting", obj, client.IgnoreNotFound(err))
	}
	writes.WithLabelValues("deleted").Inc()
	log.FromContext(ctx).Info("Deleted " + describe(obj))
	return nil
}

func failure(doing string, obj client.Object, err error) error {
	switch {
	case err == nil:
		return nil
	case apierrors.IsConflict(err), apierrors.IsAlreadyExists(err):
		return errBehind
	default:
		return fmt.Errorf("%s the %s: %w", doing, describe(obj), err)
	}
}
