package delivery

import (
	"context"
	"errors"
	"fmt"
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

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/kube"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

var writes = promauto.With(metrics.Registry).NewCounterVec(prometheus.CounterOpts{
	Name: "hubward_delivery_writes_total",
	Help: "Writes of delivered objects, their copies and their records.",
}, []string{"operation"})

// terminalError is a state that no retry changes.
type terminalError struct {
	state   linkv1.State
	reason  string
	message string
}

func (terminal *terminalError) Error() string { return terminal.message }

func isPause(err error) bool {
	terminal, ok := errors.AsType[*terminalError](err)
	return ok && terminal.state == linkv1.State_STATE_PAUSED
}

// history is what earlier reconciles of a key have seen and written.
type history struct {
	// objects has an item for each object of the key, by its kind and name.
	objects map[string]lastSeen

	// recorded is the content of the record.
	recorded *content

	// ownRecord is true once a write of the key's own Secret was tried, which the cache may not show yet.
	ownRecord bool

	// applied is the content that was last seen in place. Any later write for it
	// repairs drift.
	applied *content

	// spec is the last write of the delivered object's spec.
	spec specWrite
}

type lastSeen struct {
	uid     types.UID
	version string

	// createdAt is set from our creation of the object until the cache shows it.
	createdAt time.Time
}

// specWrite recognises a spec that is ours though it differs from what was
// sent, because the API server added defaults or a webhook changed it.
type specWrite struct {
	uid        types.UID
	generation int64
	hash       uint64
}

// deliveredAs returns the key that an object is marked with.
func deliveredAs(obj client.Object) (kinds.Key, bool) {
	return kinds.ParseKey(obj.GetAnnotations()[spokev1.DeliveredAsAnnotation])
}

// owns reports whether an existing object is this key's. One that has lost its
// mark while we watched still is. One that was made on another cluster is only if
// this cluster should hold the key too, as after a migration of the whole cluster.
func (s *syncer) owns(obj client.Object) bool {
	key, _ := deliveredAs(obj)
	return (key == s.key && (s.intent.content != nil || !spokev1.MadeElsewhere(obj, s.clusterID))) || s.history.objects[kube.Describe(obj)].uid == obj.GetUID()
}

// check returns an error if an existing object must not be written.
func (s *syncer) check(obj client.Object) error {
	switch seen := s.history.objects[kube.Describe(obj)]; {
	case obj.GetUID() == "" && s.clock.Since(seen.createdAt) < kube.StaleRetry:
		// The object was only just created, so a second create would be refused.
		return kube.ErrStale
	case obj.GetUID() == "":
		return nil
	case kube.Behind(obj.GetResourceVersion(), seen.version):
		return kube.ErrStale
	case !s.owns(obj):
		return &terminalError{linkv1.State_STATE_FAILED, reasons.Conflict,
			fmt.Sprintf("the %s exists, and Hubward did not make it; hand it over with the annotation %s=%s, or give the policy another name",
				kube.Describe(obj), spokev1.DeliveredAsAnnotation, s.key)}
	case spokev1.IsPaused(obj):
		return &terminalError{linkv1.State_STATE_PAUSED, reasons.Paused,
			fmt.Sprintf(`the cluster's owner has paused the %s with the annotation %s: "false"`, kube.Describe(obj), spokev1.ManagedAnnotation)}
	}
	return nil
}

// ensure reads obj, marks it as this key's, and writes it if mutate changes it.
func (s *syncer) ensure(ctx context.Context, obj client.Object, mutate func() error) error {
	result, err := s.write(ctx, s.cluster.GetClient(), obj, mutate)
	if err != nil {
		return err
	}
	if s.history.objects == nil {
		s.history.objects = map[string]lastSeen{}
	}
	seen := lastSeen{uid: obj.GetUID(), version: obj.GetResourceVersion()}
	if result == controllerutil.OperationResultCreated {
		seen.createdAt = s.clock.Now()
	}
	s.history.objects[kube.Describe(obj)] = seen
	if result != controllerutil.OperationResultNone {
		writes.WithLabelValues(string(result)).Inc()
		log.FromContext(ctx).Info("Wrote "+kube.Describe(obj), "operation", result)
		if s.history.applied != nil && s.history.applied == s.writing {
			s.reportRepair(obj)
		}
	}
	return nil
}

func (s *syncer) write(ctx context.Context, c client.Client, obj client.Object, mutate func() error) (controllerutil.OperationResult, error) {
	// Strict, so that a CRD older than this program drops no field silently.
	result, err := controllerutil.CreateOrUpdate(ctx, client.WithFieldValidation(c, "Strict"), obj, func() error {
		if err := s.check(obj); err != nil {
			return err
		}
		obj.SetLabels(labels.Merge(obj.GetLabels(), labels.Set{spokev1.DeliveredLabel: "true"}))
		obj.SetAnnotations(labels.Merge(obj.GetAnnotations(), labels.Set{spokev1.DeliveredAsAnnotation: s.key.String()}))
		if obj.GetUID() == "" || spokev1.MadeElsewhere(obj, s.clusterID) {
			obj.GetAnnotations()[spokev1.DeliveredToAnnotation] = string(s.clusterID)
		}
		return mutate()
	})
	return result, wrapError("writing", obj, err)
}

// delete removes an existing object, if it is this key's.
func (s *syncer) delete(ctx context.Context, obj client.Object) error {
	if !s.owns(obj) || obj.GetDeletionTimestamp() != nil {
		return nil
	}
	if err := s.check(obj); err != nil {
		return err
	}
	err := s.cluster.GetClient().Delete(ctx, obj, client.Preconditions{UID: new(obj.GetUID()), ResourceVersion: new(obj.GetResourceVersion())})
	if err != nil {
		return wrapError("deleting", obj, client.IgnoreNotFound(err))
	}
	writes.WithLabelValues("deleted").Inc()
	log.FromContext(ctx).Info("Deleted " + kube.Describe(obj))
	return nil
}

func wrapError(doing string, obj client.Object, err error) error {
	switch {
	case err == nil:
		return nil
	case apierrors.IsConflict(err), apierrors.IsAlreadyExists(err):
		return kube.ErrStale
	default:
		return fmt.Errorf("%s the %s: %w", doing, kube.Describe(obj), err)
	}
}
