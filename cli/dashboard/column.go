package dashboard

import (
	"slices"
	"strings"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/cli/fleet"
	"github.com/hubward/hubward/internal/fleet/health"
	"github.com/hubward/hubward/internal/fleet/placement"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

// column is a policy with its places.
type column struct {
	*placement.Policy

	// places are those that the policy's status counts.
	places []fleet.Place

	// leaving are the clusters that still have the object, although they are no longer selected or picked.
	leaving []leavingPlace
}

// stable is the state of a cluster that is ready on the last good revision, after a later one
// has failed or was undone. The policy's status counts it as waiting.
const stable health.State = "Stable"

// A cell of the grid is one letter, for the worst state among its places.
const (
	notPlaced = '.'

	// severity has the letters from best to worst.
	severity = ".RSWP?UF"
)

var letters = map[health.State]byte{
	health.Ready: 'R', stable: 'S', health.Waiting: 'W', health.Progressing: 'P', fleet.Unknown: '?', health.Unreachable: 'U', health.Failed: 'F',
}

func severityOf(state health.State) int { return strings.IndexByte(severity, letters[state]) }

func newColumn(m *fleet.Model, policy *placement.Policy) column {
	c := column{Policy: policy, places: m.Places(policy)}
	for i, p := range c.places {
		c.places[i].State = m.Shown(c.stateOf(m, p))
	}
	c.leaving = c.findLeaving(m)
	return c
}

// stateOf tells apart the clusters that wait because a revision has failed.
func (c column) stateOf(m *fleet.Model, p fleet.Place) health.State {
	switch failed := c.failedRollout(); {
	case failed == nil || p.State != health.Waiting || len(p.Causes) > 0:
		return p.State
	case failed.Failure.Cluster == p.Cluster:
		return health.Failed
	case c.isOnStable(m, p):
		return stable
	default:
		return p.State
	}
}

// failedRollout returns the cursor if the spec's revision has failed or was undone, or else nil.
func (c column) failedRollout() *hubv1.RolloutStatus {
	if c.Plan == nil || c.Plan.Cursor == nil || c.Plan.Cursor.Revision != c.Plan.Head || c.Plan.Cursor.Failure == nil {
		return nil
	}
	return c.Plan.Cursor
}

// isOnStable reports whether a place is ready on the revision before one that has failed.
func (c column) isOnStable(m *fleet.Model, p fleet.Place) bool {
	failed := c.failedRollout()
	return failed != nil && failed.StableRevision != "" && p.Fault == nil && p.Entry.GetState() == linkv1.State_STATE_READY &&
		c.ObservedRevision(p.Spoke, m.Observed(p.Cluster, p.Key)).Name == failed.StableRevision
}

// cells returns a letter for each row.
func (c column) cells(rows map[string]int) []byte {
	cells := slices.Repeat([]byte{notPlaced}, len(rows))
	mark := func(p fleet.Place) {
		if row, ok := rows[p.Cluster]; ok && severityOf(p.State) > strings.IndexByte(severity, cells[row]) {
			cells[row] = letters[p.State]
		}
	}
	for _, p := range c.places {
		mark(p)
	}
	for _, p := range c.leaving {
		mark(p.Place)
	}
	return cells
}
