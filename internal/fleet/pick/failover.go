package pick

import (
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/api/reasons"
	"github.com/hubward/hubward/internal/wake"
)

const (
	// reconnectGrace is how long a cluster gets to notice a dead connection, and to open another.
	reconnectGrace = time.Minute

	// maxFailedMoves is how many clusters in a row one copy leaves because it fails there.
	maxFailedMoves = 2

	// recheckOutage is how often a failover that waits for the end of an outage is decided again.
	recheckOutage = 5 * time.Second
)

// replace moves the policy off each picked cluster that is drained or due to fail over, if
// another fits. One that cannot be replaced stays picked.
func (d *decision) replace() {
	for _, name := range d.pickedNames() {
		cause, why := d.causeToMove(d.cluster(name))
		if cause == "" {
			continue
		}
		if d.beyondCount() > 0 {
			d.drop(name, cause)
			continue
		}
		if cause == hubv1.MoveFailed && d.failedBefore(name) >= maxFailedMoves {
			d.fail(reasons.NoReplacement, "%s %s, like those that it replaces, so the fault seems to follow the policy; correct the policy, or have the cluster drained", name, why)
			continue
		}
		next := d.ranked().bestInPlaceOf(name, cause != hubv1.MoveDrained)
		if next == nil {
			d.ruledOut = d.ranked().ruledOut()
			d.fail(reasons.NoReplacement, "%s %s, and stays picked since no other cluster fits; %s", name, why, describeRuledOut(d.ruledOut))
			continue
		}
		replacement := next.Spoke.Name
		d.add(replacement, fmt.Sprintf("it replaces %s, which %s; %s", name, why, d.ranked().grounds(next)))
		delete(d.picked, name)
		d.leave(name, cause).ReplacedBy = replacement
		for _, l := range d.leaving {
			if l.ReplacedBy == name {
				l.ReplacedBy = replacement
			}
		}
	}
}

// failedBefore counts the failed copies that wait for a pick to be ready.
func (d *decision) failedBefore(name string) (n int) {
	for _, l := range d.leaving {
		if l.Cause == hubv1.MoveFailed && l.ReplacedBy == name {
			n++
		}
	}
	return n
}

// causeToMove returns "" if a picked cluster should stay.
func (d *decision) causeToMove(c *Cluster) (_ hubv1.MoveCause, why string) {
	picked, after := d.picked[c.Spoke.Name], d.Spec.FailoverAfter
	if after == nil || c.Copy != Broken || !c.Connected {
		picked.FailedSince = nil
	} else if picked.FailedSince == nil {
		picked.FailedSince = new(metav1.NewMicroTime(d.Now.Truncate(time.Microsecond)))
	}
	switch {
	case c.Spoke.Spec.Drain:
		return hubv1.MoveDrained, "is drained"
	case after == nil:
	case picked.FailedSince != nil && d.isPast(picked.FailedSince.Add(after.Duration)):
		return hubv1.MoveFailed, "has been failed for " + after.Duration.String()
	case !c.Connected && d.isLost(c, after.Duration):
		return hubv1.MoveOffline, "has been offline for " + after.Duration.String()
	}
	return "", ""
}

// isLost reports whether a cluster has been offline for long enough, through a fault of its own.
func (d *decision) isLost(c *Cluster, after time.Duration) bool {
	name := c.Spoke.Name
	switch {
	case !d.isPast(c.Since.Add(after)):
	case (c.LostGateway || c.Since.Before(d.LeaderSince)) && !d.isPast(later(c.Since, d.LeaderSince).Add(max(after, reconnectGrace))):
		d.fail(reasons.FailoverHeld, "%s is offline, but may have been cut off by a restart or an outage of the hub, so its time counts from then", name)
	case d.InOutage(c.Since):
		d.requeueAfter = wake.Sooner(d.requeueAfter, recheckOutage)
		d.fail(reasons.FailoverHeld, "%s is offline, but a third of the fleet or more disconnected at the same time, so nothing fails over; "+
			"if the cluster is really lost, an administrator can run: hubward drain %[1]s", name)
	default:
		return true
	}
	return false
}

// isPast reports whether a moment has come, and otherwise asks for another decision then.
func (d *decision) isPast(t time.Time) bool {
	if wait := t.Sub(d.Now); wait > 0 {
		d.requeueAfter = wake.Sooner(d.requeueAfter, wait)
		return false
	}
	return true
}

// Connection is one cluster's, for InOutage.
type Connection struct {
	Connected bool

	// Since is when it connected or disconnected.
	Since time.Time
}

// InOutage reports whether a cluster that disconnected at some time did so with a third of the
// fleet, and at least one other cluster. Those that have only just returned still count, since the
// rest may be about to. Those that were offline long before are no part of the fleet here.
func InOutage(fleet []Connection, since, now time.Time) bool {
	var affected, of int
	for _, c := range fleet {
		switch {
		case c.Connected && c.Since.After(since) && now.Sub(c.Since) < reconnectGrace, !c.Connected && c.Since.Sub(since).Abs() <= reconnectGrace:
			affected, of = affected+1, of+1
		case c.Connected || c.Since.After(since):
			of++
		}
	}
	return affected > 1 && 3*affected >= of
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
