package delivery

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	mchandler "sigs.k8s.io/multicluster-runtime/pkg/handler"
	mcreconcile "sigs.k8s.io/multicluster-runtime/pkg/reconcile"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/kube"
	"github.com/hubward/hubward/spoke/controller"
	"github.com/hubward/hubward/spoke/provider"
)

// deliveredAsIndex finds the Secrets and ConfigMaps that are marked with a key.
const deliveredAsIndex = "delivered-as"

type request = mcreconcile.WithCluster[kinds.Key]

// Start reads the cluster's records, and keeps its objects in line with them and with
// the hub until ctx ends.
func Start(ctx context.Context, cl *provider.Cluster) (*Store, error) {
	c := controller.NewTyped[request](ctx, cl, controller.Options{Name: "delivery", Workers: 4})
	s := newStore(cl, clock.RealClock{}, func(key kinds.Key) { c.Enqueue(request{Request: key}) })
	if err := s.load(ctx); err != nil {
		return nil, err
	}
	cl.Failures.Follow(s.enqueue)
	for _, obj := range []client.Object{&corev1.Secret{}, &corev1.ConfigMap{}} {
		if err := cl.GetCache().IndexField(ctx, obj, deliveredAsIndex, indexDeliveredAs); err != nil {
			return nil, err
		}
		c.Watch(obj, handle(s.requestsForCopy))
	}
	c.Watch(&corev1.Namespace{}, handle(s.requestsForNamespace))
	for _, kind := range kinds.All {
		c.Watch(kind.New(), handle(func(_ context.Context, obj client.Object) []request {
			key := kind.Key(obj)
			if marked, _ := deliveredAs(obj); marked == key || s.Status(key) != nil {
				return []request{{Request: key}}
			}
			return nil
		}))
	}
	return s, c.Start(ctx, s)
}

var handle = mchandler.TypedEnqueueRequestsFromMapFunc[client.Object, request]

func indexDeliveredAs(obj client.Object) []string {
	return []string{obj.GetAnnotations()[spokev1.DeliveredAsAnnotation]}
}

// Reconcile brings one object in line with the hub's last instruction for it.
func (s *Store) Reconcile(ctx context.Context, req request) (reconcile.Result, error) {
	if req.Request == kinds.RecordBatches {
		return kube.RequeueIfStale(reconcile.Result{}, s.batches.reconcile(ctx))
	}
	syncer := s.begin(req.Request)
	status, err := syncer.sync(ctx)
	s.finish(syncer, status)
	log.FromContext(ctx).V(1).Info("Reconciled a delivered object", "state", status.GetState().String(), "causes", status.GetCauses(),
		"hash", syncer.intent.hash(), "withdraw", syncer.intent.withdraw, "released", status == nil)

	if _, terminal := errors.AsType[*terminalError](err); terminal {
		return reconcile.Result{}, nil // A watch event follows when somebody mends it.
	}
	// Unlike kube.IsStale, this lets a write that is answered with NotFound back off.
	// Its cause may last, as a missing CRD does.
	if errors.Is(err, kube.ErrStale) {
		return reconcile.Result{RequeueAfter: kube.StaleRetry}, nil
	}
	return reconcile.Result{RequeueAfter: syncer.storeAfter}, err
}

func (s *Store) requestsForCopy(_ context.Context, obj client.Object) []request {
	key, marked := deliveredAs(obj)
	if namespace := obj.GetNamespace(); marked && (namespace == key.Namespace || namespace == s.cluster.Namespace) {
		return []request{{Request: key}}
	}
	// It may have lost its mark, or have the name that a copy needs.
	return s.requestsWhere(func(_ kinds.Key, e *entry) bool { return e.intent.content.hasCopy(obj) })
}

func (s *Store) requestsForNamespace(_ context.Context, namespace client.Object) []request {
	return s.requestsWhere(func(key kinds.Key, _ *entry) bool { return key.Namespace == namespace.GetName() })
}

func (s *Store) requestsWhere(matches func(kinds.Key, *entry) bool) (requests []request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for key, e := range s.entries {
		if matches(key, e) {
			requests = append(requests, request{Request: key})
		}
	}
	return requests
}
