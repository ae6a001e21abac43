package rollout

import (
	"cmp"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

// wasOffline reports whether a cluster is offline for a reason that cannot be the revision.
func (r *stepper) wasOffline(c Cluster) bool {
	switch {
	case c.Connected:
		return false
	case c.Since.Before(ptr.Deref(cmp.Or(r.Cursor.OfflineBefore, r.Cursor.StageStartedAt), metav1.Time{}).Time):
		return true
	default:
		return r.leftUnsent(c) && !r.awaitsWindow(c)
	}
}

// leftUnsent reports whether a cluster disconnected before the stage could send it the revision.
// Times are whole seconds, so that includes the stage's first second.
func (r *stepper) leftUnsent(c Cluster) bool {
	started := ptr.Deref(r.Cursor.StageStartedAt, metav1.Time{}).Time
	return c.State == linkv1.State_STATE_UNSPECIFIED && c.Calendar.OpenFor(started, c.Since, time.Second) == 0
}

// awaitsWindow reports whether a cluster is yet to be sent the revision in its window. One that
// disconnects meanwhile has until that opens.
func (r *stepper) awaitsWindow(c Cluster) bool {
	return c.OutsideWindow && (c.Connected || (r.leftUnsent(c) && c.Calendar.OpenFor(c.Since, r.Now, time.Second) == 0))
}

// excuseLongReady lets a stage ignore a cluster that goes offline after it was ready for a whole
// timeout. A wait for other clusters' windows can last for days.
func (r *stepper) excuseLongReady() {
	cursor := r.Cursor
	if cursor.Phase != hubv1.RolloutAwaitingWindow {
		return
	}
	for _, c := range r.Clusters {
		if after := metav1.NewTime(c.Since.Add(time.Second)); isReady(c) && !c.Connected && c.Since.Sub(cursor.Since.Time) >= r.timeout() &&
			(cursor.OfflineBefore == nil || cursor.OfflineBefore.Before(&after)) {
			cursor.OfflineBefore = &after
		}
	}
}
