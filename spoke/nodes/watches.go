package nodes

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	mchandler "sigs.k8s.io/multicluster-runtime/pkg/handler"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/spoke/controller"
	"github.com/hubward/hubward/spoke/slim"
)

// referenceIndex finds the configs that name a Secret or ConfigMap.
const referenceIndex = "references"

// watch has a reconcile follow every change that could alter its outcome.
func (r *reconciler) watch(ctx context.Context, c *controller.Controller) error {
	enqueue := mchandler.EnqueueRequestsFromMapFunc(func(context.Context, client.Object) []reconcile.Request {
		return []reconcile.Request{{}}
	})
	for _, capability := range r.capabilities {
		kind := kinds.Named(capability.Kind())
		err := r.cluster.GetCache().IndexField(ctx, kind.New(), referenceIndex, func(obj client.Object) (named []string) {
			for _, ref := range kind.References(obj.(spokev1.Object)) {
				named = append(named, *ref.Name)
			}
			return named
		})
		if err != nil {
			return err
		}
		c.Watch(kind.New(), enqueue)
	}
	for obj := range Cache() {
		c.Watch(obj, enqueue, slim.Changed)
	}
	c.Watch(&corev1.Node{}, enqueue, slim.Changed)

	// The cache has these kinds for other controllers too.
	used := predicate.NewPredicateFuncs(func(obj client.Object) bool { return isAgentPart(obj) || r.isReferenced(ctx, obj) })
	c.Watch(&corev1.Secret{}, enqueue, used).Watch(&corev1.ConfigMap{}, enqueue, used).Watch(&corev1.Namespace{}, enqueue, used)

	// A map function sees a pod both before and after an update.
	c.Watch(&corev1.Pod{}, mchandler.EnqueueRequestsFromMapFunc(func(_ context.Context, pod client.Object) []reconcile.Request {
		if !r.podLabels.concerns(pod) {
			return nil
		}
		return []reconcile.Request{{}}
	}), slim.Changed)
	return nil
}

func isAgentPart(obj client.Object) bool {
	return obj.GetName() == names.Agent && cmp.Or(obj.GetNamespace(), names.Agent) == names.Agent
}

// isReferenced reports whether a Secret or ConfigMap is the master key, or is named by a config or the chart.
func (r *reconciler) isReferenced(ctx context.Context, obj client.Object) bool {
	if obj.GetNamespace() != r.cluster.Namespace {
		return false
	}
	if obj.GetName() == masterKeyName || slices.Contains(r.cluster.Settings.NodeAgent.ImagePullSecrets, corev1.LocalObjectReference{Name: obj.GetName()}) {
		return true
	}
	return slices.ContainsFunc(r.capabilities, func(capability Capability) bool {
		configs, err := kinds.Named(capability.Kind()).List(ctx, r.cluster.GetClient(), client.MatchingFields{referenceIndex: obj.GetName()}, client.UnsafeDisableDeepCopy)
		return err != nil || len(configs) > 0
	})
}
