package nodes

import (
	"cmp"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kinds"
)

// recreateTimeout is how long to wait for a delivered config that was deleted by hand.
const recreateTimeout = 30 * time.Second

// deletions notices a delivered config that was deleted by hand. Delivery creates it
// again within moments, and nodes should not undo and redo it meanwhile.
type deletions struct {
	// known are the configs of the last reconcile that did not wait.
	known sets.Set[spokev1.Source]

	// since is when the wait began.
	since time.Time
}

// await returns when to ask again, or zero if the reconcile may go ahead. It polls,
// because no event follows if the hub withdraws a config that is already gone.
func (d *deletions) await(v *view, expected func(kinds.Key) bool, now time.Time) time.Duration {
	if d.known == nil {
		d.known = v.sourcesOnNodes()
	}
	for source := range d.known {
		if v.objects[source] == nil && expected(keyOf(source)) {
			if d.since = cmp.Or(d.since, now); now.Sub(d.since) < recreateTimeout {
				return minInterval
			}
		}
	}
	d.known, d.since = sets.KeySet(v.objects), time.Time{}
	return 0
}
