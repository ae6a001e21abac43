package buyer

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	mchandler "sigs.k8s.io/multicluster-runtime/pkg/handler"
	mcreconcile "sigs.k8s.io/multicluster-runtime/pkg/reconcile"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/spoke/controller"
)

// The kinds that make objects.
const (
	solverKind      = "Solver"
	discoveryKind   = "Discovery"
	reservationKind = "Reservation"
)

// refusedInterval is how soon a write that the cluster refused is tried again.
const refusedInterval = 5 * time.Second

// ownerName returns the name of obj's controller, if that is of this kind of ours. A
// copy has no owner, whatever its references say.
func ownerName(obj client.Object, kind string) string {
	if controller.IsCopy(obj) {
		return ""
	}
	if owner := metav1.GetControllerOfNoCopy(obj); owner != nil && owner.Kind == kind && owner.APIVersion == spokev1.GroupVersion.String() {
		return owner.Name
	}
	return ""
}

// isOwnerless reports whether the spoke made an object whose owner reference is gone, as after a
// restore by Velero.
func isOwnerless(obj client.Object) bool {
	return metav1.GetControllerOfNoCopy(obj) == nil && obj.GetLabels()[names.ManagedByLabel] == names.Manager && !controller.IsCopy(obj)
}

// enqueueOwner enqueues an object's controller, if that is of this kind.
func enqueueOwner(kind string) mchandler.EventHandlerFunc {
	return mchandler.TypedEnqueueRequestsFromMapFunc(func(_ context.Context, obj client.Object) []mcreconcile.Request {
		if name := ownerName(obj, kind); name != "" {
			return []mcreconcile.Request{controller.Request(obj.GetNamespace(), name)}
		}
		return nil
	})
}

// childMeta returns the metadata of an object that owner makes. It names the
// Solver and the Discovery that it goes back to.
func childMeta(owner client.Object, kind, name string) metav1.ObjectMeta {
	meta := metav1.ObjectMeta{
		Namespace: owner.GetNamespace(), Name: name,
		Labels: map[string]string{names.ManagedByLabel: names.Manager},
		OwnerReferences: []metav1.OwnerReference{{
			APIVersion: spokev1.GroupVersion.String(), Kind: kind, Name: owner.GetName(), UID: owner.GetUID(), Controller: new(true),
		}},
	}
	controller.Stamp(&meta)
	switch kind {
	case solverKind:
		meta.Labels[spokev1.SolverLabel] = names.Label(owner.GetName())
	case discoveryKind:
		meta.Labels[spokev1.DiscoveryLabel] = names.Label(owner.GetName())
	}
	if solver := ownerName(owner, solverKind); solver != "" {
		meta.Labels[spokev1.SolverLabel] = names.Label(solver)
	}
	return meta
}
