package rollout

import (
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/api/reasons"
)

// maxInterruptions bounds a stage whose clusters never stay ready.
const maxInterruptions = 10

// Soak returns the soak time of the last stage to begin.
func (p *Plan) Soak() time.Duration {
	return ptr.Deref(p.stages[len(p.Cursor.Begun)-1].Soak, metav1.Duration{}).Duration
}

// isRenewing reports whether the soak's clusters are taking a renewed certificate. That is no
// interruption, unless it takes longer than the timeout.
func (r *stepper) isRenewing(counts stageCounts) bool {
	c := r.Cursor
	if r.Renewed && c.RenewedAt == nil {
		c.RenewedAt = new(metav1.NewTime(r.Now).Rfc3339Copy())
	}
	if c.RenewedAt != nil && len(counts.awaited) > int(c.Overdue) {
		if r.requeueAfter = max(0, c.RenewedAt.Add(r.timeout()).Sub(r.Now)); r.requeueAfter > 0 {
			return true
		}
	}
	c.RenewedAt = nil
	return false
}

// stillSoaking reports whether the soak continues. A cluster that connected during the soak gets time
// to catch up.
func (r *stepper) stillSoaking(counts stageCounts) bool {
	c := r.Cursor
	lapsed := slices.DeleteFunc(slices.Clone(counts.awaited), func(cluster Cluster) bool {
		return cluster.Connected && cluster.Since.After(c.Since.Time)
	})
	if len(counts.answered) > 0 && len(lapsed) <= int(c.Overdue) && len(counts.failed)+len(lapsed) <= counts.allowed {
		return true
	}
	if c.Interruptions++; c.Interruptions > maxInterruptions && len(lapsed) > 0 {
		r.fail(lapsed[0], hubv1.Cause{Reason: reasons.Unstable, Message: fmt.Sprintf("the soak was interrupted %d times, last by this cluster", c.Interruptions)})
	}
	r.enter(hubv1.RolloutProgressing)
	return false
}

// soakIsOver reports whether the soak has ended, and the hub has heard from each ready
// cluster since. One that the change has cut off seems connected for some time.
func (r *stepper) soakIsOver(counts stageCounts) bool {
	c, soak := r.Cursor, r.Soak()
	if c.SoakEndedAt = nil; !r.elapsed(soak) || soak == 0 {
		return soak == 0
	}
	ended := metav1.NewMicroTime(c.Since.Add(soak))
	i := slices.IndexFunc(counts.answered, func(cluster Cluster) bool { return isReady(cluster) && cluster.HeardAfter.Before(ended.Time) })
	if i < 0 {
		return true
	}
	c.SoakEndedAt = &ended
	return false
}
