package pick

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
)

// ungrantedGrace is the longest that a copy waits for its replacement on a cluster that is no longer
// granted. A tenant must not keep a cluster by never becoming ready elsewhere.
const ungrantedGrace = 10 * time.Minute

// noteLeaving brings the list of leaving clusters in line with the copies that are reported.
func (d *decision) noteLeaving() {
	for name := range d.leaving {
		if c := d.cluster(name); c == nil || c.Copy == Absent {
			delete(d.leaving, name)
		}
	}
	for _, c := range d.Clusters {
		if name := c.Spoke.Name; c.Copy != Absent && d.picked[name] == nil && d.leaving[name] == nil {
			d.leave(name, hubv1.MoveSurplus)
		}
		if l := d.leaving[c.Spoke.Name]; l != nil && c.Ungranted && l.Cause != hubv1.MoveUngranted {
			l.Cause, l.Since = hubv1.MoveUngranted, d.now()
		}
	}
}

// release lets the copies go whose replacement is ready, but never a ready one while that would leave
// fewer than the count. Only a connected cluster is released, so one that returns after days keeps its
// copy if the replacement has failed since.
func (d *decision) release() {
	var serving int
	for name := range d.picked {
		if d.serves(name) {
			serving++
		}
	}
	spare := serving - int(d.Spec.Count)
	enough := spare >= 0
	for name := range d.leaving {
		if d.serves(name) {
			spare++
		}
	}
	// A withdrawal that may have begun comes first.
	for _, l := range slices.SortedFunc(maps.Values(d.leaving), func(a, b *hubv1.LeavingCluster) int {
		return cmp.Or(compareBools(b.Withdraw, a.Withdraw), strings.Compare(a.Name, b.Name))
	}) {
		c := d.cluster(l.Name)
		isReplaced := d.picked[l.ReplacedBy] != nil && d.serves(l.ReplacedBy)
		l.Withdraw = c.Connected && (enough || (isReplaced && (c.Copy != Ready || (d.serves(l.Name) && spare > 0))))
		l.Withdraw = l.Withdraw || (c.Ungranted && d.isPast(l.Since.Add(ungrantedGrace)))
		if l.Withdraw && d.serves(l.Name) {
			spare--
		}
	}
}

func (d *decision) serves(name string) bool {
	c := d.cluster(name)
	return c.Connected && c.Copy == Ready && !c.Outdated
}
