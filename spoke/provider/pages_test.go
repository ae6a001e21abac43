package provider

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/hubward/hubward/internal/kube/watchguard"
)

// oldServer lists Pods as Kubernetes 1.30 does: it cannot stream them, and ignores the limit of a list with a version.
type oldServer struct {
	pods int

	// expire has the next request for a later page fail.
	expire atomic.Bool

	// whole counts the Pods that were sent and not transformed yet.
	whole, mostWhole atomic.Int64
}

func (s *oldServer) ListWithContext(_ context.Context, opts metav1.ListOptions) (runtime.Object, error) {
	if opts.Continue != "" && s.expire.Swap(false) {
		return nil, apierrors.NewResourceExpired("the continue token is too old")
	}
	from, _ := strconv.Atoi(opts.Continue)
	list := &corev1.PodList{ListMeta: metav1.ListMeta{ResourceVersion: "7"}}
	to := s.pods
	if opts.ResourceVersion == "" && opts.Limit > 0 && from+int(opts.Limit) < to {
		to = from + int(opts.Limit)
		list.Continue = strconv.Itoa(to)
	}
	for i := from; i < to; i++ {
		list.Items = append(list.Items, corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("pod-", i)}, Spec: corev1.PodSpec{Hostname: "whole"}})
	}
	s.mostWhole.Store(max(s.mostWhole.Load(), s.whole.Add(int64(len(list.Items)))))
	return list, nil
}

func (s *oldServer) WatchWithContext(_ context.Context, opts metav1.ListOptions) (watch.Interface, error) {
	if opts.SendInitialEvents != nil {
		return nil, errors.New("sendInitialEvents is forbidden")
	}
	return watch.NewFake(), nil
}

func (s *oldServer) transform(obj any) (any, error) {
	pod := obj.(*corev1.Pod)
	if pod.Spec.Hostname != "" {
		s.whole.Add(-1)
	}
	return &corev1.Pod{ObjectMeta: pod.ObjectMeta}, nil
}

func TestAnInformerNeverHoldsMoreThanAPageWhole(t *testing.T) {
	for _, expires := range []bool{false, true} {
		g, server := NewWithT(t), &oldServer{pods: 3*pageSize + 1}
		server.expire.Store(expires)
		source := &pagedSource{ListerWatcherWithContext: server}
		informer := pagedInformer{new(watchguard.Guard).NewInformer(source.listWatch(), &corev1.Pod{}, 0, nil), source}
		g.Expect(informer.SetTransform(server.transform)).To(Succeed())
		go informer.RunWithContext(t.Context())

		g.Eventually(informer.HasSynced, time.Minute).Should(BeTrue())
		g.Expect(informer.GetStore().List()).To(And(HaveLen(server.pods), HaveEach(HaveField("Spec.Hostname", ""))))
		g.Expect(server.mostWhole.Load()).To(BeEquivalentTo(pageSize))
		g.Eventually(informer.LastSyncResourceVersion, time.Minute).Should(Equal("7"))
	}
}

func TestAProbeGetsOneObject(t *testing.T) {
	server := &oldServer{pods: 3 * pageSize}
	var api cache.ListerWithContext = (&pagedSource{ListerWatcherWithContext: server, transform: server.transform}).listWatch()
	NewWithT(t).Expect(api.ListWithContext(t.Context(), metav1.ListOptions{Limit: 1})).To(HaveField("Items", HaveLen(1)))
}
