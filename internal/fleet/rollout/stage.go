package rollout

import (
	"cmp"
	"slices"
	"time"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

// leaderGrace is how long a new leader watches before it lets a soak or a timeout end.
// What it finds at first may date from before an outage.
const leaderGrace = 30 * time.Second

// stageCounts counts the clusters that the rollout has reached, by their state.
type stageCounts struct {
	// failed, allowed and proven are about all stages so far. proven is true if the
	// revision is in effect somewhere.
	failed  []Cluster
	allowed int
	proven  bool

	// The other fields are about the current stage. A member that has neither answered nor is awaited
	// is paused or was offline, and does not hold the stage up.
	members           int
	answered, awaited []Cluster
}

func (r *stepper) stageCounts() stageCounts {
	var counts stageCounts
	reached := 0
	for _, c := range r.Clusters {
		stage := r.stageOf(r.Cursor.Begun, c.Spoke)
		if stage < 0 {
			continue
		}
		if reached++; isFailed(c) {
			counts.failed = append(counts.failed, c)
		}
		if stage < len(r.Cursor.Begun)-1 {
			counts.proven = counts.proven || proves(c)
			continue
		}
		counts.members++
		switch {
		case isFailed(c), isReady(c) && c.Connected:
			counts.answered, counts.proven = append(counts.answered, c), counts.proven || proves(c)
		case c.State != linkv1.State_STATE_PAUSED && !r.wasOffline(c):
			counts.awaited = append(counts.awaited, c)
		}
	}
	counts.allowed = scaled(r.spec.MaxFailed, reached, false)
	return counts
}

// proves reports whether a cluster shows that the revision works.
func proves(c Cluster) bool { return isReady(c) && !c.NoNodes }

// stagePassed reports whether the current stage is done. It may fail the revision.
func (r *stepper) stagePassed() bool {
	r.excuseLongReady()
	c, counts := r.Cursor, r.stageCounts()
	if counts.members == 0 && !r.isBetweenStages() {
		// A stage whose clusters have all left takes others in their place, or waits for some.
		earlier := c.Begun[:len(c.Begun)-1]
		if r.stages[len(earlier)].isUnmatched(r.spokes()) {
			c.Begun = earlier
			return true
		}
		r.start(r.withNextStage(earlier, r.spokes()))
		counts = r.stageCounts()
	}
	switch {
	case len(counts.failed) > counts.allowed:
		r.fail(counts.failed[0], counts.failed[0].Cause)
		return false
	case counts.members == 0, r.isBetweenStages():
		return true
	case c.Phase == hubv1.RolloutSoaking && r.isRenewing(counts):
		return false
	case c.Phase == hubv1.RolloutSoaking && r.stillSoaking(counts):
		return r.isProven(counts) && r.soakIsOver(counts)
	case r.head.Outcome != "" || !r.clustersReady(counts) || !r.isProven(counts):
		return false
	}
	c.Overdue = int32(len(counts.awaited))
	r.enter(hubv1.RolloutSoaking)
	return r.soakIsOver(counts)
}

// isProven reports whether the stage's answers allow the revision to go to more clusters,
// whatever maxFailed allows. It may fail the revision.
func (r *stepper) isProven(counts stageCounts) bool {
	if slices.ContainsFunc(counts.answered, proves) || !r.hasUnreached() {
		return true
	}
	if i := slices.IndexFunc(counts.answered, isFailed); i >= 0 {
		r.fail(counts.answered[i], counts.answered[i].Cause)
		return false
	}
	c := r.Cursor
	switch {
	case counts.proven, r.stages[len(c.Begun)-1].Optional:
		return true
	case r.grow():
		r.start(c.Begun)
	case c.Phase != hubv1.RolloutUnproven:
		r.enter(hubv1.RolloutUnproven)
	}
	return false
}

// grow adds the next cluster in the policy's order to a stage that has a size, if there is one.
func (r *stepper) grow() bool {
	c := r.Cursor
	last := len(c.Begun) - 1
	begun, next := &c.Begun[last], int64(0)
	for _, cluster := range r.Clusters {
		spoke := cluster.Spoke
		if r.stages[last].matches(spoke) && r.stageOf(c.Begun, spoke) < 0 && !begun.JoinedBy.Before(&spoke.CreationTimestamp) {
			next = min(cmp.Or(next, r.rank(spoke)), r.rank(spoke))
		}
	}
	begun.Threshold = cmp.Or(next, begun.Threshold)
	return next != 0
}

// graceLeft returns how long a new leader must still watch before a wait of length d may end.
func (r *stepper) graceLeft(d time.Duration) time.Duration {
	return r.LeaderSince.Add(min(d, leaderGrace)).Sub(r.Now)
}

// elapsed reports whether the phase has lasted for d. If not, it asks for another step at that time.
func (r *stepper) elapsed(d time.Duration) bool {
	r.requeueAfter = max(0, r.Cursor.Since.Add(d).Sub(r.Now), r.graceLeft(d))
	return r.requeueAfter == 0
}
