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
	mchandler "sigs.k8s.io/multicluster-runtime/pkg/handler"
	"sigs.k8s.io/multicluster-runtime/pkg/multicluster"
	mcsource "sigs.k8s.io/multicluster-runtime/pkg/source"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/spoke/slim"
)

// sources has a pass follow every change that could alter its outcome.
func (r *reconciler) sources(namespace string) []mcsource.Source {
	everything := mchandler.EnqueueRequestsFromMapFunc(func(context.Context, client.Object) []reconcile.Request {
		return []reconcile.Request{{}}
	})
	// The cache has these kinds for other controllers too.
	ours := predicate.NewPredicateFuncs(func(obj client.Object) bool {
		return obj.GetNamespace() == namespace || (obj.GetName() == names.Agent && cmp.Or(obj.GetNamespace(), names.Agent) == names.Agent)
	})
	sources := []mcsource.Source{
		mcsource.Kind[client.Object](&corev1.Secret{}, everything, ours, notRecording),
		mcsource.Kind[client.Object](&corev1.ConfigMap{}, everything, ours),
		mcsource.Kind[client.Object](&corev1.Namespace{}, everything, ours),
		mcsource.Kind[client.Object](&corev1.Node{}, everything, slim.Changed),
		mcsource.Kind[client.Object](&corev1.Pod{}, r.podEvents, slim.Changed),
	}
	for obj := range Cache() {
		sources = append(sources, mcsource.Kind(obj, everything, slim.Changed))
	}
	for _, capability := range r.capabilities {
		sources = append(sources, mcsource.Kind[client.Object](kinds.Named(capability.Kind()).New(), everything))
	}
	return sources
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
