package nodes

import (
	"cmp"
	"context"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	mcbuilder "sigs.k8s.io/multicluster-runtime/pkg/builder"
	mchandler "sigs.k8s.io/multicluster-runtime/pkg/handler"
	"sigs.k8s.io/multicluster-runtime/pkg/multicluster"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/spoke/slim"
)

// watch has a pass follow every change that could alter its outcome.
func (r *reconciler) watch(b *mcbuilder.Builder, namespace string) *mcbuilder.Builder {
	everything := mchandler.EnqueueRequestsFromMapFunc(func(context.Context, client.Object) []reconcile.Request {
		return []reconcile.Request{{}}
	})
	// The cache has these kinds for other controllers too.
	ours := predicate.NewPredicateFuncs(func(obj client.Object) bool {
		return obj.GetNamespace() == namespace || (obj.GetName() == names.Agent && cmp.Or(obj.GetNamespace(), names.Agent) == names.Agent)
	})
	changed := mcbuilder.WithPredicates(slim.Changed)
	b = b.Watches(&corev1.Secret{}, everything, mcbuilder.WithPredicates(ours, notRecording)).
		Watches(&corev1.ConfigMap{}, everything, mcbuilder.WithPredicates(ours)).
		Watches(&corev1.Namespace{}, everything, mcbuilder.WithPredicates(ours)).
		Watches(&corev1.Node{}, everything, changed).
		Watches(&corev1.Pod{}, r.podEvents, changed)
	for obj := range Cache() {
		b = b.Watches(obj, everything, changed)
	}
	for _, capability := range r.capabilities {
		b = b.Watches(kinds.Named(capability.Kind()).New(), everything)
	}
	return b
}

// notRecording drops the writes of delivery's records. Each comes just before its
// object, which would have to wait for the next pass. Only a deletion matters here.
var notRecording = predicate.Funcs{
	CreateFunc: func(e event.CreateEvent) bool { return !isRecord(e.Object) },
	UpdateFunc: func(e event.UpdateEvent) bool { return !isRecord(e.ObjectNew) },
}

func isRecord(secret client.Object) bool {
	return secret.(*corev1.Secret).Type == spokev1.RecordSecretType
}

// podEvents judges an update by the pod both before and after it.
func (r *reconciler) podEvents(name multicluster.ClusterName, _ cluster.Cluster) mchandler.EventHandler {
	return mchandler.ForCluster(handler.EnqueueRequestsFromMapFunc(func(_ context.Context, obj client.Object) []reconcile.Request {
		r.mu.Lock()
		k := r.clusters[name]
		r.mu.Unlock()
		if k != nil && !k.interest.concerns(obj.(*corev1.Pod)) {
			return nil
		}
		return []reconcile.Request{{}}
	}), name)
}
