package dashboard

import (
	"strings"

	"github.com/hubward/hubward/cli/fleet"
	"github.com/hubward/hubward/internal/fleet/health"
	"github.com/hubward/hubward/internal/fleet/placement"
)

// column is a policy with its places.
type column struct {
	*placement.Policy

	places []fleet.Place
}

// A cell of the grid is one letter, for the worst state among its places.
const (
	notPlaced = '.'

	// severity has the letters from best to worst.
	severity = ".RWP?UF"
)

var letters = map[health.State]byte{
	health.Ready: 'R', health.Waiting: 'W', health.Progressing: 'P', fleet.Unknown: '?', health.Unreachable: 'U', health.Failed: 'F',
}

func severityOf(state health.State) int { return strings.IndexByte(severity, letters[state]) }

func newColumn(m *fleet.Model, policy *placement.Policy) column {
	c := column{policy, m.Places(policy)}
	for i := range c.places {
		c.places[i].State = m.Shown(c.places[i].State)
	}
	return c
}

// cells returns a letter for each row.
func (c column) cells(rows map[string]int) []byte {
	cells := []byte(strings.Repeat(string(notPlaced), len(rows)))
	for _, p := range c.places {
		if row, ok := rows[p.Cluster]; ok && severityOf(p.State) > strings.IndexByte(severity, cells[row]) {
			cells[row] = letters[p.State]
		}
	}
	return cells
}
