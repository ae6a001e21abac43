package dashboard

import (
	"strings"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/fleet/health"
	"github.com/hubward/hubward/internal/fleet/placement"
	"github.com/hubward/hubward/internal/fleet/report"
	"github.com/hubward/hubward/internal/kinds"
)

// column is a policy, with the verdict on each of its targets.
type column struct {
	*placement.Policy

	places []place
}

// place is one target. A cluster is several if it also lends to the policy.
type place struct {
	health.Evaluation

	spoke     *hubv1.Spoke
	namespace string
	entry     report.Entry

	// unusable is true for a contract under which nothing can run.
	unusable bool

	// inferred is true if the verdict was made without some kind; see infer.go.
	inferred bool
}

// A cell of the grid is one letter: the worst standing of its places.
const (
	notPlaced = '.'

	// severity has the letters from best to worst.
	severity = ".RWP?UF"
)

var letters = map[health.State]byte{
	health.Ready: 'R', health.Waiting: 'W', health.Progressing: 'P', unknown: '?', health.Unreachable: 'U', health.Failed: 'F',
}

func gravity(standing health.State) int { return strings.IndexByte(severity, letters[standing]) }

func (f *fleet) column(policy *placement.Policy) column {
	targets := f.catalog.Targets(policy)
	c, judge, own := column{policy, make([]place, len(targets))}, health.Evaluator(policy), policy.Key.ID()
	for i, target := range targets {
		id := own
		if target.Key != policy.Key {
			id = target.Key.ID()
		}
		entry := f.reports[target.Cluster].entries[id]
		c.places[i] = place{Evaluation: judge(target, entry), spoke: target.Spoke, namespace: target.Key.Namespace, entry: entry, unusable: target.Fault != nil}
	}
	if len(f.missing) > 0 {
		c.infer(f.missing)
	}
	return c
}

// id names the policy in the page's addresses.
func (c column) id() string {
	key := c.Key
	key.Kind = strings.ToLower(kinds.Named(key.Kind).PolicyName)
	return key.String()
}

// cells returns a letter for each row.
func (c column) cells(rows map[*hubv1.Spoke]int) []byte {
	cells := []byte(strings.Repeat(string(notPlaced), len(rows)))
	for _, p := range c.places {
		if row, ok := rows[p.spoke]; ok && gravity(p.State) > strings.IndexByte(severity, cells[row]) {
			cells[row] = letters[p.State]
		}
	}
	return cells
}
