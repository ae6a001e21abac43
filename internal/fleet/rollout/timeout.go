package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/api/reasons"
	"github.com/hubward/hubward/internal/text"
	"github.com/hubward/hubward/internal/wake"
	"github.com/hubward/hubward/internal/wire"
)

const defaultTimeout = 10 * time.Minute

func (r *stepper) timeout() time.Duration {
	return ptr.Deref(r.spec.Timeout, metav1.Duration{Duration: defaultTimeout}).Duration
}

// clustersReady reports whether enough of the stage's clusters are ready for the soak to begin.
func (r *stepper) clustersReady(counts stageCounts) bool {
	c, timeout := r.Cursor, r.timeout()
	if len(counts.answered) == 0 && len(counts.awaited) == 0 {
		// Nothing is known against the revision, so this is no failure.
		if c.Phase != hubv1.RolloutAwaitingAnswer && c.Phase != hubv1.RolloutUnanswered {
			r.enter(hubv1.RolloutAwaitingAnswer)
		}
		if r.elapsed(timeout) {
			c.Phase = hubv1.RolloutUnanswered
		}
		return false
	}
	if r.followWindows(counts.awaited); len(counts.awaited) == 0 {
		return true
	}

	late := r.late(counts.awaited, timeout)
	allLate := len(late) == len(counts.awaited)
	if len(late) == 0 || (len(counts.failed)+len(late) <= counts.allowed && (len(counts.answered) > 0 || !allLate)) {
		return allLate
	}
	cause := hubv1.Cause{Node: late[0].Cause.Node, Reason: reasons.TimedOut, Message: describeTimeout(timeout, late)}
	if !late[0].Connected {
		cause = hubv1.Cause{Reason: reasons.WentSilent, Message: fmt.Sprintf("went offline after its stage began, and was not back within %s", timeout)}
	}
	r.fail(late[0], cause)
	return false
}

// followWindows sets the phase of a stage that waits for clusters. The timeout begins again
// when a cluster stops waiting for its window, also because that was edited or deleted.
func (r *stepper) followWindows(awaited []Cluster) {
	var outside int32
	for _, cluster := range awaited {
		if r.awaitsWindow(cluster) {
			outside++
		}
	}
	c, phase := r.Cursor, hubv1.RolloutProgressing
	if outside > 0 && int(outside) == len(awaited) {
		phase = hubv1.RolloutAwaitingWindow
	}
	if len(awaited) > 0 && (c.Phase != phase || outside < c.OutsideWindow) {
		r.enter(phase)
	}
	c.OutsideWindow = outside
}

// late returns the clusters whose timeout has run out. It runs only while their window is
// open. For the others, it asks for another step.
func (r *stepper) late(awaited []Cluster, timeout time.Duration) (late []Cluster) {
	for _, c := range awaited {
		if r.awaitsWindow(c) {
			continue
		}
		left := timeout - c.Calendar.OpenFor(r.Cursor.Since.Time, r.Now, timeout)
		if state := c.Calendar.At(r.Now); left > 0 && state.Closed {
			left += max(0, state.Until.Sub(r.Now))
		}
		if left = max(left, r.graceLeft(timeout)); left > 0 {
			r.requeueAfter = wake.Sooner(r.requeueAfter, left)
		} else {
			late = append(late, c)
		}
	}
	return late
}

// describeTimeout says what the first late cluster was doing, and names the next few.
func describeTimeout(timeout time.Duration, late []Cluster) string {
	const named = 3
	parts := []string{late[0].Awaited, late[0].Cause.Message}
	for _, c := range late[1:min(len(late), named)] {
		parts = append(parts, fmt.Sprintf("%s is late too, %s", c.Spoke.Name, cmp.Or(c.Awaited, c.Cause.Message)))
	}
	if len(late) > named {
		parts = append(parts, "and "+text.Count(len(late)-named, "more cluster"))
	}
	parts = slices.DeleteFunc(parts, func(part string) bool { return part == "" })
	return text.Line(fmt.Sprintf("not ready within %s: %s", timeout, strings.Join(parts, "; ")), wire.MaxMessageBytes)
}
