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
	"github.com/hubward/hubward/internal/wire"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

const (
	defaultTimeout = 10 * time.Minute

	// maxInterruptions bounds a stage whose clusters never stay ready.
	maxInterruptions = 10

	// leaderGrace is how long a new leader watches before it lets a soak or a
	// timeout end. What it finds at first may date from before an outage.
	leaderGrace = 30 * time.Second
)

// stageCounts counts the clusters that the rollout has reached, by their state.
type stageCounts struct {
	// failed and allowed are about all stages so far.
	failed  []Cluster
	allowed int

	// The other fields are about the current stage. A member that has neither answered nor is awaited
	// is paused or was offline, and does not hold the stage up.
	members, answered int
	awaited           []Cluster
}

func (r *stepper) stageCounts() stageCounts {
	var counts stageCounts
	reached, started := 0, ptr.Deref(r.Cursor.StageStartedAt, metav1.Time{}).Time
	for _, c := range r.Clusters {
		stage := r.stageOf(r.Cursor.Begun, c.Spoke)
		if stage < 0 {
			continue
		}
		if reached++; c.State == linkv1.State_STATE_FAILED {
			counts.failed = append(counts.failed, c)
		}
		if stage < len(r.Cursor.Begun)-1 {
			continue
		}
		counts.members++
		// Times are whole seconds. A cluster that disconnected in the stage's first second was online
		// for it only if it has reported the revision.
		wasOffline := !c.Connected && (c.Since.Before(started) || (c.Since.Equal(started) && c.State == linkv1.State_STATE_UNSPECIFIED))
		switch {
		case c.State == linkv1.State_STATE_FAILED, c.State == linkv1.State_STATE_READY && c.Connected:
			counts.answered++
		case c.State != linkv1.State_STATE_PAUSED && !wasOffline:
			counts.awaited = append(counts.awaited, c)
		}
	}
	counts.allowed = scaled(r.spec.MaxFailed, reached, false)
	return counts
}

// stagePassed reports whether the current stage is done. It may fail the revision.
func (r *stepper) stagePassed() bool {
	c, counts := r.Cursor, r.stageCounts()
	if counts.members == 0 && c.Phase != hubv1.RolloutAwaitingApproval {
		// A stage whose clusters have all left takes others in their place.
		r.start(r.withNextStage(c.Begun[:len(c.Begun)-1], r.spokes()))
		counts = r.stageCounts()
	}
	switch {
	case len(counts.failed) > counts.allowed:
		r.fail(counts.failed[0], counts.failed[0].Cause)
		return false
	case counts.members == 0, c.Phase == hubv1.RolloutAwaitingApproval:
		return true
	case c.Phase == hubv1.RolloutSoaking && r.stillSoaking(counts):
	case r.head.Outcome != "" || !r.clustersReady(counts):
		return false
	default:
		c.Overdue = int32(len(counts.awaited))
		r.enter(hubv1.RolloutSoaking)
	}
	return r.elapsed(r.Soak())
}

// stillSoaking reports whether the soak continues. A cluster that connected during the soak gets time
// to catch up.
func (r *stepper) stillSoaking(counts stageCounts) bool {
	c := r.Cursor
	lapsed := slices.DeleteFunc(slices.Clone(counts.awaited), func(cluster Cluster) bool {
		return cluster.Connected && cluster.Since.After(c.Since.Time)
	})
	if counts.answered > 0 && len(lapsed) <= int(c.Overdue) && len(counts.failed)+len(lapsed) <= counts.allowed {
		return true
	}
	if c.Interruptions++; c.Interruptions > maxInterruptions && len(lapsed) > 0 {
		r.fail(lapsed[0], hubv1.Cause{Reason: reasons.Unstable, Message: fmt.Sprintf("the soak was interrupted %d times, last by this cluster", c.Interruptions)})
	}
	r.enter(hubv1.RolloutProgressing)
	return false
}

// clustersReady reports whether enough of the stage's clusters are ready for the soak to begin.
func (r *stepper) clustersReady(counts stageCounts) bool {
	c, timeout := r.Cursor, ptr.Deref(r.spec.Timeout, metav1.Duration{Duration: defaultTimeout}).Duration
	if counts.answered == 0 && len(counts.awaited) == 0 {
		// Nothing is known against the revision, so this is no failure.
		if c.Phase == hubv1.RolloutProgressing {
			r.enter(hubv1.RolloutAwaitingAnswer)
		}
		if r.elapsed(timeout) {
			c.Phase = hubv1.RolloutUnanswered
		}
		return false
	}
	if c.Phase != hubv1.RolloutProgressing {
		r.enter(hubv1.RolloutProgressing)
	}
	switch {
	case len(counts.awaited) == 0:
		return true
	case !r.elapsed(timeout):
		return false
	case counts.answered > 0 && len(counts.failed)+len(counts.awaited) <= counts.allowed:
		return true
	}
	late := counts.awaited[0]
	cause := hubv1.Cause{Node: late.Cause.Node, Reason: reasons.TimedOut, Message: describeTimeout(timeout, counts.awaited)}
	if !late.Connected {
		cause = hubv1.Cause{Reason: reasons.WentSilent, Message: fmt.Sprintf("went offline after its stage began, and was not back within %s", timeout)}
	}
	r.fail(late, cause)
	return false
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

// Soak returns the soak time of the last stage to begin.
func (p *Plan) Soak() time.Duration {
	return ptr.Deref(p.stages[len(p.Cursor.Begun)-1].Soak, metav1.Duration{}).Duration
}

// elapsed reports whether the phase has lasted for d. If not, it asks for another step at that time.
func (r *stepper) elapsed(d time.Duration) bool {
	r.requeueAfter = max(0, r.Cursor.Since.Add(d).Sub(r.Now), r.LeaderSince.Add(min(d, leaderGrace)).Sub(r.Now))
	return r.requeueAfter == 0
}
