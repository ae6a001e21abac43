package status

import (
	"strconv"
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/gomega"

	"github.com/hubward/hubward/api/reasons"
)

func TestThePoliciesOfABurstWaitLongerForTheirFirstStatus(t *testing.T) {
	for policies, wait := range map[int]time.Duration{1: progressInterval, 50: progressInterval + 49*perNewPolicy, 100: maxBatchDelay} {
		inWorld(t, func(w *world) {
			w.join("edge 4")
			for i := range policies {
				w.place(strconv.Itoa(i), nil)
			}
			reconcileAll := func() (writes int) {
				before := w.api.version
				for i := range policies {
					_, err := w.leader.Reconcile(logr.NewContext(w.t.Context(), logr.Discard()), keyOf(strconv.Itoa(i)))
					w.Expect(err).NotTo(HaveOccurred())
				}
				return w.api.version - before
			}
			w.Expect(reconcileAll()).To(BeZero())
			time.Sleep(wait - time.Millisecond)
			w.Expect(reconcileAll()).To(BeZero())
			time.Sleep(time.Millisecond)
			w.Expect(reconcileAll()).To(Equal(2*policies), "each gets a revision and a status")
			w.Expect(w.says("0")).To(HavePrefix(reasons.Progressing))
			w.Expect(w.leader.delayed).To(BeEmpty())
		})
	}
}
