package tenants

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/names"
)

// +kubebuilder:rbac:groups=hub.hubward.dev,resources=clustergrants,verbs=list;watch;create
// +kubebuilder:rbac:groups=hub.hubward.dev,resources=clustergrants,resourceNames=default,verbs=get;delete

// DefaultGrant is the chart's ClusterGrant for the namespace default. The chart cannot hold the
// object itself, because Helm refuses a kind whose CRD comes in the same release.
type DefaultGrant struct {
	// API must not be cached.
	API client.Client

	Enabled bool
}

// Setup puts the grant in order at once, so that no policy is stalled while a leader is elected,
// and adds a controller that keeps it so.
func (g DefaultGrant) Setup(ctx context.Context, mgr manager.Manager) error {
	// The API server may not serve a new CRD yet. The controller's first request makes up for that.
	if _, err := g.Reconcile(ctx, reconcile.Request{}); err != nil {
		mgr.GetLogger().Error(err, "Leaving the default grant to the leader")
	}
	first := source.Func(func(_ context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
		queue.Add(reconcile.Request{NamespacedName: client.ObjectKey{Name: metav1.NamespaceDefault}})
		return nil
	})
	isDefault := predicate.NewPredicateFuncs(func(obj client.Object) bool { return obj.GetName() == metav1.NamespaceDefault })
	return builder.ControllerManagedBy(mgr).
		Named("default-grant").
		For(&hubv1.ClusterGrant{}, builder.WithPredicates(isDefault)).
		WatchesRawSource(first).
		Complete(g)
}

// Reconcile creates the grant or deletes it. It leaves alone what an administrator has made of its
// spec, and a grant of the same name that is not the chart's.
func (g DefaultGrant) Reconcile(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	grant := &hubv1.ClusterGrant{}
	err := g.API.Get(ctx, client.ObjectKey{Name: metav1.NamespaceDefault}, grant)
	switch {
	case apierrors.IsNotFound(err) && g.Enabled:
		err = client.IgnoreAlreadyExists(g.API.Create(ctx, &hubv1.ClusterGrant{
			ObjectMeta: metav1.ObjectMeta{
				Name: metav1.NamespaceDefault, Labels: map[string]string{names.ManagedByLabel: names.Manager},
				Annotations: map[string]string{"kubernetes.io/description": "The hub creates this grant again, unless its chart has defaultGrant: false."},
			},
			Spec: hubv1.ClusterGrantSpec{Namespaces: []string{metav1.NamespaceDefault}},
		}))
	case err == nil && !g.Enabled && grant.Labels[names.ManagedByLabel] == names.Manager:
		err = client.IgnoreNotFound(g.API.Delete(ctx, grant, client.Preconditions{UID: &grant.UID}))
	default:
		err = client.IgnoreNotFound(err)
	}
	if err != nil {
		return reconcile.Result{}, fmt.Errorf("keeping the ClusterGrant default as the chart says: %w", err)
	}
	return reconcile.Result{}, nil
}
