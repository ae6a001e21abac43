package nodes

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
)

// returnBound is how long a deleted object is expected back.
const returnBound = 30 * time.Second

// returns notices a delivered object that was deleted by hand. Delivery makes
// it again within moments, and nodes should not be undone and redone for that.
type returns struct {
	// known are the objects of the last pass that went ahead.
	known sets.Set[spokev1.Source]

	// since is when the wait began.
	since time.Time
}

// await returns how long to put the pass off, at most.
func (r *returns) await(v *view, recorded func(spokev1.Source) bool, now time.Time) time.Duration {
	if r.known == nil {
		r.known = v.sourcesOnNodes()
	}
	for source := range r.known {
		if v.objects[source] != nil || !recorded(source) {
			continue
		}
		if r.since.IsZero() {
			r.since = now
		}
		if left := returnBound - now.Sub(r.since); left > 0 {
			return left
		}
	}
	r.known, r.since = sets.KeySet(v.objects), time.Time{}
	return 0
}

// isRecorded returns a test for whether delivery still means to hold a source.
func (k *keeper) isRecorded(ctx context.Context) func(spokev1.Source) bool {
	return func(source spokev1.Source) bool {
		name := keyOf(source).RecordName()
		return k.cluster.GetClient().Get(ctx, client.ObjectKey{Namespace: k.cluster.Namespace, Name: name}, &corev1.Secret{}) == nil
	}
}
