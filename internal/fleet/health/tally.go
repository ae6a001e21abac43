package health

import (
	"slices"
	"strings"
	"time"
	"unique"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/fleet/placement"
	"github.com/hubward/hubward/internal/fleet/rollout"
	"github.com/hubward/hubward/internal/wire"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

// Tally remembers what each of a policy's clusters adds to its status, so that a change on one
// cluster needs no look at the others.
type Tally struct {
	policy *placement.Policy
	fault  *hubv1.Cause

	// rows are in the order of the policy's targets.
	rows []row

	// counts has the number of rows for each contribution, and detailed the number that have details.
	counts   map[unique.Handle[contribution]]int32
	detailed int
}

// row is one cluster. The leader keeps one for each pair of policy and cluster, so it must stay small.
type row struct {
	cluster string
	adds    unique.Handle[contribution]

	// details is nil if the cluster has neither causes nor savings.
	details *details
}

// contribution is the part of an evaluation that is summed. Many clusters have the same.
type contribution struct {
	state State

	// nodes has unused items at its end.
	nodes    [wire.MaxRuntimes]spokev1.NodeCount
	runtimes int

	replicas    hubv1.ReplicaCount
	hasReplicas bool

	// These are what decides whether a revision without stages is good.
	head      linkv1.State
	connected bool
}

// details are the part of an evaluation that a status lists under the cluster's name.
type details struct {
	state   State
	causes  []hubv1.Cause
	savings *linkv1.Savings
}

// Count evaluates all of a policy's clusters.
func Count(policy *placement.Policy, clusters []Cluster) *Tally {
	t := &Tally{policy: policy, fault: deliveryFault(policy), rows: make([]row, len(clusters)), counts: map[unique.Handle[contribution]]int32{}}
	for i, c := range clusters {
		t.rows[i] = t.evaluate(c)
		t.count(t.rows[i], 1)
	}
	return t
}

// MoveTo makes the tally that of another version of its policy. It returns false, and does
// nothing, if some cluster may have another state for that version.
func (t *Tally) MoveTo(policy *placement.Policy) bool {
	alike := t.policy.EvaluatesLike(policy)
	if alike {
		t.policy = policy
	}
	return alike
}

// Has reports whether a cluster is one of those that were counted. It and Update need the clusters
// to be sorted by name, as they are for a policy that names no contract.
func (t *Tally) Has(cluster string) bool {
	_, found := t.find(cluster)
	return found
}

// Update evaluates one of the clusters again.
func (t *Tally) Update(c Cluster) {
	if i, found := t.find(c.Cluster); found {
		t.count(t.rows[i], -1)
		t.rows[i] = t.evaluate(c)
		t.count(t.rows[i], 1)
	}
}

func (t *Tally) find(cluster string) (int, bool) {
	return slices.BinarySearchFunc(t.rows, cluster, func(r row, name string) int { return strings.Compare(r.cluster, name) })
}

func (t *Tally) count(r row, n int32) {
	if t.counts[r.adds] += n; t.counts[r.adds] == 0 {
		delete(t.counts, r.adds)
	}
	if r.details != nil {
		t.detailed += int(n)
	}
}

func (t *Tally) evaluate(c Cluster) row {
	state, causes, hasHead := c.evaluate(t.policy, t.fault)
	adds, d := contribution{state: state}, details{state: state, causes: causes}
	if hasHead {
		nodes := c.Entry.GetNodes()
		adds.runtimes = min(len(nodes), len(adds.nodes)) // No gateway stores more.
		for i, count := range nodes[:adds.runtimes] {
			adds.nodes[i] = nodeCountOf(count)
		}
		if replicas := c.Entry.GetReplicas(); replicas != nil {
			adds.replicas, adds.hasReplicas = hubv1.ReplicaCount{Desired: replicas.GetDesired(), Ready: replicas.GetReady()}, true
		}
		d.savings = c.currentSavings()
	}
	if plan := t.policy.Plan; plan != nil && !plan.Staged() && c.Fault == nil {
		seen := c.ForRollout(t.policy)
		adds.head, adds.connected = seen.State, seen.Connected
	}
	r := row{cluster: c.Cluster, adds: unique.Make(adds)}
	if len(d.causes) > 0 || d.savings != nil {
		r.details = new(d)
	}
	return r
}

// ForRollout returns a nameless cluster for each state that some cluster is in. That is enough for
// the step of a steady plan.
func (t *Tally) ForRollout() (states []rollout.Cluster) {
	for handle := range t.counts {
		adds := handle.Value()
		if !slices.ContainsFunc(states, func(c rollout.Cluster) bool { return c.State == adds.head && c.Connected == adds.connected }) {
			states = append(states, rollout.Cluster{State: adds.head, Connected: adds.connected})
		}
	}
	return states
}

// NextChange returns when the mere passing of time may first change the state of one of the
// clusters, or the zero time.
func NextChange(clusters []Cluster) (next time.Time) {
	for _, c := range clusters {
		if at := c.NextChange(); !at.IsZero() && (next.IsZero() || at.Before(next)) {
			next = at
		}
	}
	return next
}
