package fair_test

import (
	"fmt"
	"path"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/client-go/util/workqueue"

	"github.com/hubward/hubward/internal/kube/fair"
)

// serve has workers take a minute for each request, and returns when each began.
func serve(t *testing.T, workers int, add func(workqueue.TypedInterface[string])) map[string]time.Duration {
	began := map[string]time.Duration{}
	synctest.Test(t, func(*testing.T) {
		namespaceOf := func(request string) string { return strings.Trim(path.Dir(request), ".") }
		queue := fair.Options[string]{Workers: workers, NamespaceOf: namespaceOf}.NewQueue("", workqueue.DefaultTypedControllerRateLimiter[string]())
		defer queue.ShutDown()
		var mu sync.Mutex
		start := time.Now()
		for range workers {
			go func() {
				for request, over := queue.Get(); !over; request, over = queue.Get() {
					mu.Lock()
					began[request] = time.Since(start)
					mu.Unlock()
					time.Sleep(time.Minute)
					queue.Done(request)
				}
			}()
		}
		add(queue)
		time.Sleep(24 * time.Hour)
	})
	return began
}

func flood(queue workqueue.TypedInterface[string], namespace string) {
	for i := range 100 {
		queue.Add(path.Join(namespace, fmt.Sprint(i)))
	}
	time.Sleep(time.Second)
}

func TestAFloodLeavesAWorkerForOthers(t *testing.T) {
	began := serve(t, 4, func(queue workqueue.TypedInterface[string]) {
		flood(queue, "a")
		queue.Add("b/1")
	})
	NewWithT(t).Expect(began).To(And(HaveLen(101), HaveKeyWithValue("b/1", time.Second), HaveEach(BeNumerically("<=", 33*time.Minute))))
}

func TestNamespacesTakeTurnsOnOneWorker(t *testing.T) {
	began := serve(t, 1, func(queue workqueue.TypedInterface[string]) {
		flood(queue, "a")
		flood(queue, "b")
		queue.Add("c/1")
	})
	NewWithT(t).Expect(began).To(And(HaveLen(201), HaveKeyWithValue("c/1", 3*time.Minute)))
}

func TestClusterScopedRequestsGetEveryWorker(t *testing.T) {
	began := serve(t, 4, func(queue workqueue.TypedInterface[string]) { flood(queue, "") })
	NewWithT(t).Expect(began).To(And(HaveLen(100), HaveEach(BeNumerically("<", 25*time.Minute))))
}
