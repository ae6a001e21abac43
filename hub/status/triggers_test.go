package status

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/client-go/util/workqueue"

	"github.com/hubward/hubward/internal/kinds"
)

type delays struct {
	workqueue.TypedDelayingInterface[kinds.Key]

	all []time.Duration
}

func (d *delays) AddAfter(_ kinds.Key, delay time.Duration) { d.all = append(d.all, delay) }

func TestAChangeOnAClusterWaitsInProportionToTheWorkThatItCauses(t *testing.T) {
	for name, tc := range map[string]struct {
		policies   int
		each, want time.Duration
	}{
		"a small fleet":       {1, 50 * time.Microsecond, 150 * time.Microsecond},
		"a large one":         {100, time.Millisecond, 300 * time.Millisecond},
		"and never very long": {4000, time.Millisecond, maxBatchDelay},
	} {
		t.Run(name, func(t *testing.T) {
			queue, policies := &delays{}, make([]*policyState, tc.policies)
			for i := range policies {
				policies[i] = &policyState{}
				policies[i].lastSpent.Store(int64(tc.each))
			}
			(&policyReconciler{queue: queue}).queueBatch(policies)
			NewWithT(t).Expect(queue.all).To(And(HaveLen(tc.policies), HaveEach(tc.want)))
		})
	}
}
