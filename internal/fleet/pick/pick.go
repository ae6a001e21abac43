// Package pick chooses the clusters of a policy that has placement.pick. Decide is a pure
// function of the last decision and the fleet's state. A Picker gathers those inputs, for
// the hub's leader and for the commands that forecast what it will do.
package pick

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/api/reasons"
	"github.com/hubward/hubward/internal/market"
	"github.com/hubward/hubward/internal/text"
)

// Copy is the state of a policy's object on a cluster, as last reported.
type Copy int

// The states, worst first. A Broken copy is failed with a revision that works elsewhere, so
// the cluster is to blame.
const (
	Absent Copy = iota
	Broken
	Failed
	Progressing
	Ready
)

// Cluster is a Spoke that a policy selects, has picked, or still has a copy on.
type Cluster struct {
	Spoke *hubv1.Spoke

	// Selected is true if the placement and the grants allow it.
	Selected bool

	Connected bool

	// Since is when it disconnected, if it has.
	Since time.Time

	// LostGateway is true if it was cut off by the end of a replica of the hub.
	LostGateway bool

	// Unheard is true if it has joined, and the hub has no report from it, as after a restore.
	Unheard bool

	Copy Copy

	// Full is true if it has no room for another of the namespace's objects.
	Full bool

	// Closed is true while its maintenance window is.
	Closed bool

	Architectures []string
}

// Inputs are what a decision depends on.
type Inputs struct {
	// Policy is unique among the policies of all kinds. It seeds the order of clusters that tie.
	Policy string

	Spec hubv1.Pick

	// Last is the decision before this one. It has no Pick if there is none.
	Last hubv1.Picks

	// Clusters are sorted by name.
	Clusters []Cluster

	// Room returns how much of a resource a cluster has for the policy. known is false if
	// the cluster has not said.
	Room func(cluster, resource string) (amount int64, known bool)

	// Restored is true if the policy has a history from before it was created, as after a restore.
	Restored bool

	// Suspended allows no more than to find the clusters that have a copy.
	Suspended bool

	// InOutage reports whether a cluster that disconnected at some time did so with much of the fleet.
	InOutage func(since time.Time) bool

	Now, Created, LeaderSince time.Time
}

// Decide returns a policy's picks, and when to decide again even if nothing changes, or zero.
func Decide(in Inputs) (hubv1.Picks, time.Duration) {
	d := newDecision(in)
	if in.Suspended && !d.recovering {
		return in.Last, 0
	}
	d.dropDeselected()
	d.dropSurplus()
	d.fill()
	if !in.Suspended {
		d.replace()
	}
	d.noteLeaving()
	return d.result(), d.requeueAfter
}

// decision holds the state of one call of Decide.
type decision struct {
	Inputs

	requires market.Amounts
	picked   map[string]*hubv1.PickedCluster
	leaving  map[string]*hubv1.LeavingCluster

	// candidates are ranked only once there is a place to fill.
	ranking *ranking

	recovering   bool
	problem      *hubv1.Cause
	ruledOut     []hubv1.RuledOut
	requeueAfter time.Duration
}

func newDecision(in Inputs) *decision {
	d := &decision{
		Inputs: in, requires: market.AmountsOf(in.Spec.Requires),
		picked: map[string]*hubv1.PickedCluster{}, leaving: map[string]*hubv1.LeavingCluster{},
	}
	last := in.Last.Pick
	if d.recovering = last == nil || last.Recovering; last == nil {
		return d
	}
	d.Restored = last.Restored
	for _, picked := range last.Clusters {
		d.picked[picked.Name] = &picked
	}
	for _, leaving := range last.Leaving {
		d.leaving[leaving.Name] = &leaving
	}
	return d
}

// cluster returns nil for a cluster whose Spoke is gone, or that the namespace may no longer use.
func (d *decision) cluster(name string) *Cluster {
	if i, found := slices.BinarySearchFunc(d.Clusters, name, func(c Cluster, name string) int { return strings.Compare(c.Spoke.Name, name) }); found {
		return &d.Clusters[i]
	}
	return nil
}

func (d *decision) pickedNames() []string { return sortedKeys(d.picked) }

func (d *decision) dropDeselected() {
	for _, name := range d.pickedNames() {
		if c := d.cluster(name); c == nil || !c.Selected {
			d.drop(name, hubv1.MoveDeselected)
		}
	}
}

// dropSurplus drops the worst picks, after the count was lowered.
func (d *decision) dropSurplus() {
	for len(d.picked) > int(d.Spec.Count) {
		d.drop(d.ranked().worstPicked(), hubv1.MoveSurplus)
	}
}

// fill picks clusters until there are enough.
func (d *decision) fill() {
	for len(d.picked) < int(d.Spec.Count) {
		next := d.ranked().best()
		if next != nil && next.Copy != Absent {
			d.take(next)
			continue
		}
		if d.Suspended {
			d.fail(reasons.Suspended, "the policy is suspended, so it picks no cluster")
			return
		}
		if unheard := d.unheard(); len(unheard) > 0 {
			d.fail(reasons.RecoveringPicks, "the hub has no record of the picks, and waits to hear from %s, where a copy may run; "+
				"if one will not return, run: hubward cordon %s", text.Some(unheard, maxNamed), unheard[0])
			return
		}
		if next == nil {
			d.ruledOut = d.ranked().ruledOut()
			d.fail(reasons.NotEnoughClusters, "%d of %s picked; %s", len(d.picked), text.Count(d.Spec.Count, "cluster"), describeRuledOut(d.ruledOut))
			break
		}
		d.take(next)
	}
	if d.recovering {
		d.recovering, d.ranking = false, nil
	}
}

// unheard returns the clusters that may have a copy of which the hub has no record. After a restore
// it waits for them as long as for any picked cluster. A new policy waits only for new Spokes, in case
// a whole hub is being made again from manifests.
func (d *decision) unheard() (names []string) {
	if !d.recovering {
		return nil
	}
	for _, c := range d.Clusters {
		if !c.Unheard || !c.Selected || isCordoned(c.Spoke) {
			continue
		}
		switch after := d.Spec.FailoverAfter; {
		case !d.Restored && d.isPast(c.Spoke.CreationTimestamp.Add(reconnectGrace)):
		case d.Restored && after != nil && d.isPast(later(d.Created, d.LeaderSince).Add(max(after.Duration, reconnectGrace))):
		default:
			names = append(names, c.Spoke.Name)
		}
	}
	return names
}

// take picks a cluster, and makes it the replacement of one that has none.
func (d *decision) take(c *candidate) {
	name := c.Spoke.Name
	d.picked[name] = &hubv1.PickedCluster{Name: name, Why: d.ranked().grounds(c)}
	delete(d.leaving, name)
	for _, other := range sortedKeys(d.leaving) {
		if l := d.leaving[other]; l.ReplacedBy == "" && l.Cause != hubv1.MoveSurplus {
			l.ReplacedBy = name
			return
		}
	}
}

// drop ends a pick. Those that waited for it need another replacement.
func (d *decision) drop(name string, cause hubv1.MoveCause) {
	delete(d.picked, name)
	for _, l := range d.leaving {
		if l.ReplacedBy == name {
			l.ReplacedBy = ""
		}
	}
	if d.cluster(name) != nil {
		d.leaving[name] = &hubv1.LeavingCluster{Name: name, Cause: cause}
	}
}

// noteLeaving brings the list of leaving clusters in line with the copies that are reported, and
// releases those whose replacement is ready. Only a connected cluster is released, so that one
// which returns after days keeps its copy if the replacement has failed since.
func (d *decision) noteLeaving() {
	for name := range d.leaving {
		if c := d.cluster(name); c == nil || c.Copy == Absent {
			delete(d.leaving, name)
		}
	}
	for _, c := range d.Clusters {
		if name := c.Spoke.Name; c.Copy != Absent && d.picked[name] == nil && d.leaving[name] == nil {
			d.leaving[name] = &hubv1.LeavingCluster{Name: name, Cause: hubv1.MoveSurplus}
		}
	}
	allServe := len(d.picked) == int(d.Spec.Count) && !slices.ContainsFunc(d.pickedNames(), func(name string) bool { return !d.serves(name) })
	for name, l := range d.leaving {
		l.Withdraw = d.cluster(name).Connected && (allServe || (d.picked[l.ReplacedBy] != nil && d.serves(l.ReplacedBy)))
	}
}

func (d *decision) serves(name string) bool {
	c := d.cluster(name)
	return c.Connected && c.Copy == Ready
}

func (d *decision) result() hubv1.Picks {
	status := &hubv1.PickStatus{Recovering: d.recovering, Restored: d.recovering && d.Restored, Problem: d.problem, RuledOut: d.ruledOut}
	picks := hubv1.Picks{Picked: d.pickedNames(), Pick: status}
	for _, name := range picks.Picked {
		status.Clusters = append(status.Clusters, *d.picked[name])
	}
	for _, l := range d.leaving {
		status.Leaving = append(status.Leaving, *l)
	}
	// A surplus cluster that is left out keeps its copy, and gets its turn when others have gone.
	slices.SortFunc(status.Leaving, func(a, b hubv1.LeavingCluster) int {
		return cmp.Or(compareBools(a.Cause == hubv1.MoveSurplus, b.Cause == hubv1.MoveSurplus), compareBools(b.Withdraw, a.Withdraw), strings.Compare(a.Name, b.Name))
	})
	status.Leaving = status.Leaving[:min(len(status.Leaving), hubv1.MaxPicked)]
	return picks
}

// fail records a problem, unless there is one already.
func (d *decision) fail(reason, format string, args ...any) {
	if d.problem == nil {
		d.problem = &hubv1.Cause{Reason: reason, Message: fmt.Sprintf(format, args...)}
	}
}
