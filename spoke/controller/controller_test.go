package controller_test

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	toolscache "k8s.io/client-go/tools/cache"
	cachetesting "k8s.io/client-go/tools/cache/testing"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	mchandler "sigs.k8s.io/multicluster-runtime/pkg/handler"
	mcreconcile "sigs.k8s.io/multicluster-runtime/pkg/reconcile"

	"github.com/hubward/hubward/spoke/controller"
	"github.com/hubward/hubward/spoke/provider"
)

type fakeCluster struct {
	cluster.Cluster

	cache fakeCache
}

func (c fakeCluster) GetCache() cache.Cache { return c.cache }

type fakeCache struct {
	cache.Cache

	informer cache.Informer

	// othersHang stands for an informer of another kind that never syncs.
	othersHang bool
}

func (c fakeCache) GetInformer(context.Context, client.Object, ...cache.InformerGetOption) (cache.Informer, error) {
	return c.informer, nil
}

func (c fakeCache) WaitForCacheSync(context.Context) bool { return !c.othersHang }

// watchConfigMap starts a controller on a cluster that has one ConfigMap, and resyncs
// every second. It returns the number of reconciles so far.
func watchConfigMap(t *testing.T, othersHang bool) func() int32 {
	api := cachetesting.NewFakeControllerSource()
	t.Cleanup(api.Shutdown)
	api.Add(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "a"}})
	informer := toolscache.NewSharedIndexInformer(api, &corev1.ConfigMap{}, time.Second, nil)
	go informer.RunWithContext(t.Context())

	var reconciles atomic.Int32
	cl := &provider.Cluster{Name: "test", Cluster: fakeCluster{cache: fakeCache{informer: informer, othersHang: othersHang}}}
	NewWithT(t).Expect(controller.New(t.Context(), cl, controller.Options{Name: "test"}).
		Watch(&corev1.ConfigMap{}, mchandler.EnqueueRequestForObject).
		Start(t.Context(), mcreconcile.Func(func(context.Context, mcreconcile.Request) (reconcile.Result, error) {
			reconciles.Add(1)
			return reconcile.Result{}, nil
		}))).To(Succeed())
	return reconciles.Load
}

func TestAnUnchangedObjectIsReconciledAgainAtEachResync(t *testing.T) {
	NewWithT(t).Eventually(watchConfigMap(t, false)).Within(20 * time.Second).Should(BeNumerically(">=", 2))
}

func TestAControllerDoesNotWaitForTheInformersOfOthers(t *testing.T) {
	NewWithT(t).Eventually(watchConfigMap(t, true)).Within(20 * time.Second).Should(BeNumerically(">=", 1))
}

func TestRequestsThatAreQueuedWhenTheClusterIsDisengagedAreDropped(t *testing.T) {
	g := NewWithT(t)
	ctx, disengage := context.WithCancel(t.Context())
	defer disengage()
	c := controller.New(ctx, &provider.Cluster{Name: "test"}, controller.Options{Name: "test"})
	c.Enqueue(controller.Request("", "first"), controller.Request("", "second"))

	reconciled := make(chan string, 2)
	g.Expect(c.Start(ctx, mcreconcile.Func(func(_ context.Context, req mcreconcile.Request) (reconcile.Result, error) {
		disengage()
		reconciled <- req.Name
		return reconcile.Result{}, nil
	}))).To(Succeed())
	g.Eventually(reconciled).Within(20 * time.Second).Should(Receive(Equal("first")))
	g.Consistently(reconciled).ShouldNot(Receive())
}
