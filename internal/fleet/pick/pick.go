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

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/api/reasons"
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

	// Selected is true if the placement and the grants allow it. Ungranted is true if the grants do not.
	Selected, Ungranted bool

	Connected bool

	// Since is when it disconnected, if it has.
	Since time.Time

	// LostGateway is true if it was cut off by the end of a replica of the hub.
	LostGateway bool

	// Unheard is true if it has joined, and the hub has no report from it, as after a restore.
	Unheard bool

	Copy Copy

	// Outdated is true if the copy is about to get another revision.
	Outdated bool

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

	// Stages are the selectors of the rollout's stages that must have a cluster.
	Stages []labels.Selector

	// Last is the decision before this one. It has no Pick if there is none.
	Last hubv1.Picks

	// Clusters are sorted by name.
	Clusters []Cluster

	// Room returns how much of each resource a cluster has for the policy, or nil if the cluster
	// has not said.
	Room func(cluster string, resources []string) []int64

	// Restored is true if the policy has a history and no status. It counts only for a first decision.
	Restored bool

	// HasRun is true if the policy has a good revision, as does one that was deleted and brought back.
	HasRun bool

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
		d.noteSuspension()
		return d.result(), 0
	}
	d.dropDeselected()
	d.dropSurplus()
	d.fill()
	d.keepExtraCopies()
	if !in.Suspended {
		d.replace()
	}
	d.noteLeaving()
	d.release()
	if d.extra = min(d.extra, max(0, d.beyondCount())); d.extra > 0 {
		d.fail(reasons.TooManyCopies, "after a restore, %s had a copy, and the hub cannot tell which of them should go; "+
			"leave %d out of spec.placement, or have as many drained", text.Some(d.pickedNames(), 2*maxNamed), d.extra)
	}
	return d.result(), d.requeueAfter
}

// decision holds the state of one call of Decide.
type decision struct {
	Inputs

	picked  map[string]*hubv1.PickedCluster
	leaving map[string]*hubv1.LeavingCluster

	// candidates are ranked only once there is a place to fill.
	ranking *ranking

	recovering   bool
	extra        int
	problem      *hubv1.Cause
	ruledOut     []hubv1.RuledOut
	requeueAfter time.Duration
}

func newDecision(in Inputs) *decision {
	d := &decision{Inputs: in, picked: map[string]*hubv1.PickedCluster{}, leaving: map[string]*hubv1.LeavingCluster{}}
	last := in.Last.Pick
	if d.recovering = last == nil || last.Recovering; last == nil {
		return d
	}
	d.Restored, d.extra = last.Restored, int(last.Extra)
	for _, picked := range last.Clusters {
		d.picked[picked.Name] = &picked
	}
	for _, leaving := range last.Leaving {
		d.leaving[leaving.Name] = &leaving
	}
	return d
}

// cluster returns nil for a cluster whose Spoke is gone, or that the policy has nothing to do with.
func (d *decision) cluster(name string) *Cluster {
	if i, found := slices.BinarySearchFunc(d.Clusters, name, func(c Cluster, name string) int { return strings.Compare(c.Spoke.Name, name) }); found {
		return &d.Clusters[i]
	}
	return nil
}

func (d *decision) pickedNames() []string { return sortedKeys(d.picked) }

func (d *decision) beyondCount() int { return len(d.picked) - int(d.Spec.Count) }

// noteSuspension says so if the picks would change but for the suspension.
func (d *decision) noteSuspension() {
	isStale := func(name string) bool {
		return d.cluster(name) == nil || !d.cluster(name).Selected || d.cluster(name).Spoke.Spec.Drain
	}
	if d.beyondCount() != 0 || slices.ContainsFunc(d.pickedNames(), isStale) {
		d.fail(reasons.Suspended, "the policy is suspended, so its picks do not change")
	}
}

func (d *decision) dropDeselected() {
	for _, name := range d.pickedNames() {
		if c := d.cluster(name); c == nil || !c.Selected {
			d.drop(name, hubv1.MoveDeselected)
		}
	}
}

// dropSurplus drops the worst picks, after the count was lowered.
func (d *decision) dropSurplus() {
	for d.beyondCount() > d.extra {
		d.drop(d.ranked().worstPicked(), hubv1.MoveSurplus)
	}
}

// fill picks clusters until there are enough.
func (d *decision) fill() {
	for d.beyondCount() < 0 {
		next := d.ranked().best()
		if next != nil && next.Copy != Absent {
			d.take(next)
			continue
		}
		if d.Suspended {
			d.fail(reasons.Suspended, "the policy is suspended, so its picks do not change")
			return
		}
		if unheard := d.unheard(); len(unheard) > 0 {
			d.fail(reasons.RecoveringPicks, "the hub has no record of the picks, and waits to hear from %s, where a copy may run; "+
				"if one will not return, an administrator can run: hubward drain %s", text.Some(unheard, maxNamed), unheard[0])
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

// take picks a cluster, and makes it the replacement of one that has none.
func (d *decision) take(c *candidate) {
	name := c.Spoke.Name
	d.add(name, d.ranked().grounds(c))
	for _, other := range sortedKeys(d.leaving) {
		if l := d.leaving[other]; l.ReplacedBy == "" && l.Cause != hubv1.MoveSurplus {
			l.ReplacedBy = name
			return
		}
	}
}

func (d *decision) add(name, why string) {
	d.picked[name] = &hubv1.PickedCluster{Name: name, Why: why, At: d.now()}
	delete(d.leaving, name)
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
		d.leave(name, cause)
	}
}

func (d *decision) leave(name string, cause hubv1.MoveCause) *hubv1.LeavingCluster {
	d.leaving[name] = &hubv1.LeavingCluster{Name: name, Cause: cause, Since: d.now()}
	return d.leaving[name]
}

// now is as the API server stores it.
func (d *decision) now() metav1.Time { return metav1.NewTime(d.Now.Truncate(time.Second)) }

func (d *decision) result() hubv1.Picks {
	status := &hubv1.PickStatus{Recovering: d.recovering, Restored: d.Restored && (d.recovering || d.anyUnheard()), Extra: int32(d.extra), Problem: d.problem, RuledOut: d.ruledOut}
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
