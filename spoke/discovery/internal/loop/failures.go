package loop

import (
	"errors"

	fluxmeta "github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kube"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/spoke/failures"
	"github.com/hubward/hubward/spoke/provider"
)

// isStale reports whether an error comes of a cache that is behind.
func isStale(err error) bool { return errors.Is(err, ErrBehind) || kube.Outdated(err) }

// showFailure keeps the Synced condition. It changes Ready only on an object that
// is under way: an outcome, such as why a contract ended, could not be put back.
func showFailure(obj conditions.Setter, err error) {
	switch {
	case err == nil:
		if conditions.Has(obj, spokev1.SyncedCondition) {
			conditions.Delete(obj, spokev1.SyncedCondition)
		}
	case !isStale(err):
		message := failures.Message(obj, spokev1.SyncedCondition, err)
		conditions.MarkFalse(obj, spokev1.SyncedCondition, failures.Reason, "%s", message)
		if !conditions.Has(obj, fluxmeta.ReadyCondition) || conditions.IsReconciling(obj) {
			kube.MarkReconciling(obj, failures.Reason, message)
		}
	}
}

// Warn records an event for a failure, and returns err, which may be nil.
func Warn(cluster *provider.Cluster, obj client.Object, err error) error {
	if err != nil && !isStale(err) {
		cluster.GetEventRecorder(names.Spoke).Eventf(obj, nil, corev1.EventTypeWarning, failures.Reason, "Reconcile", "%s", failures.Of(err).Message)
	}
	return err
}
