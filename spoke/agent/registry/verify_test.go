package registry_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/spoke/agent/task"
)

func TestVerifyComesFirstAndGoesOnInTheBackground(t *testing.T) {
	onEachRuntime(t, func(n *node, file string) {
		var dead atomic.Bool
		answer := make(chan struct{})
		mirror := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			select {
			case <-answer:
			case <-r.Context().Done():
			}
			if dead.Load() || r.URL.Path != "/v2/library/busybox/manifests/latest" {
				w.WriteHeader(http.StatusBadGateway)
			}
			fmt.Fprint(w, `{"schemaVersion": 2}`)
		}))
		n.t.Cleanup(mirror.Close)
		woken := make(chan struct{}, 100)
		n.in.Wake, n.options.VerifyInterval = func() { woken <- struct{}{} }, 10*time.Millisecond
		n.restartAgent()
		e := entry("a", `[{name: docker.io, verify: {image: busybox}, mirrors: [{url: "`+mirror.URL+`"}]}]`)
		afterWaking := func() task.Result {
			n.Eventually(woken).Should(Receive())
			return n.result(e)
		}
		failed := be(spokev1.StateFailed, "VerifyFailed", "mirrors[0]: cannot fetch library/busybox:latest from "+mirror.URL+": it answers 502")

		before := n.tree()
		dead.Store(true)
		n.Expect(n.result(e)).To(be(spokev1.StateProgressing, "Verifying", ""))
		close(answer)
		n.Expect(afterWaking()).To(failed)
		n.Expect(n.tree()).To(Equal(before))

		dead.Store(false)
		n.Expect(afterWaking()).To(beReady())
		n.restartAgent()
		n.Expect(n.result(e)).To(beReady())
		n.Expect(afterWaking()).To(beReady())

		dead.Store(true)
		n.Expect(afterWaking()).To(failed)
		n.restartAgent()
		n.Expect(n.result(e)).To(failed)
		n.Expect(n.read(file)).To(ContainSubstring(mirror.Listener.Addr().String()))
		n.expectUndone(before)
	})
}
