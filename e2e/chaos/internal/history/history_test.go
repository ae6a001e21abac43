package history

import (
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"
)

var (
	both  = []string{"edge-1", "edge-2"}
	other = []string{"edge-2"}
	place = Place{"edge-1", "node-a"}
)

// The steps of a story, besides a Version and a Cursor.
type (
	// holds is a sighting on edge-1.
	holds Serial

	// ready is a claim about a serial, with what edge-1 then held.
	ready struct {
		hub         int
		serial, had Serial
	}

	// rewound is a restore of edge-1's etcd, to how it was before the step with this index.
	rewound int
)

func placed(serial Serial) Version { return Version{Serial: serial, Clusters: both} }

func poisoned(serial Serial) Version { return Version{Serial: serial, Clusters: both, Poisoned: true} }

func elsewhere(serial Serial) Version { return Version{Serial: serial, Clusters: other} }

func restored(serial Serial) Version {
	return Version{Serial: serial, Clusters: both, Hub: 1, Restored: true}
}

// step adds itself to a history, at a moment.
type step interface{ happen(*Policy, time.Time) }

func (v Version) happen(p *Policy, at time.Time) {
	v.At = at
	p.Versions = append(p.Versions, v)
}

func (c Cursor) happen(p *Policy, _ time.Time) { p.Cursors = append(p.Cursors, c) }

func (h holds) happen(p *Policy, at time.Time) {
	p.Sightings = append(p.Sightings, Sighting{at, place, Serial(h)})
}

func (r ready) happen(p *Policy, at time.Time) {
	p.Claims = append(p.Claims, Claim{r.hub, r.serial, []Sighting{{at, place, r.had}}})
}

func (r rewound) happen(p *Policy, at time.Time) {
	p.Rewinds = append(p.Rewinds, Rewind{Cluster: "edge-1", Copied: moment(int(r)).Add(-time.Second), At: at})
}

// moment is that of a step. Steps are further apart than skew.
func moment(index int) time.Time { return time.Unix(int64(index)*10, 0) }

// expectRules plays a story, and expects it to break these rules.
func expectRules(t *testing.T, p *Policy, story []step, want ...Rule) {
	t.Helper()
	p.Versions = []Version{{}}
	for i, s := range story {
		s.happen(p, moment(i))
	}
	var broken []Rule
	for _, v := range p.Check() {
		broken = append(broken, v.Rule)
	}
	NewWithT(t).Expect(broken).To(ConsistOf(slices.DeleteFunc(want, func(r Rule) bool { return r == "" })), "%v", p.Check())
}

func TestCheck(t *testing.T) {
	deleted, orphaned := Version{Tombstone: true}, Version{}
	good, rolledBack := Cursor{Head: 1, Stable: 1}, Cursor{Head: 2, Stable: 1, RolledBack: true}
	for name, c := range map[string]struct {
		staged bool
		story  []step
		want   Rule
	}{
		"following late, and skipping":      {story: []step{placed(1), placed(2), placed(3), holds(1), holds(3)}},
		"withdrawal by a placement":         {story: []step{placed(1), holds(1), elsewhere(2), holds(0)}},
		"withdrawal by a deletion":          {story: []step{placed(1), holds(1), deleted, holds(0)}},
		"withdrawal that arrives late":      {story: []step{placed(1), holds(1), deleted, placed(2), holds(0), holds(2)}},
		"withdrawal for no reason":          {story: []step{placed(1), holds(1), holds(0)}, want: Withdrawn},
		"withdrawal before its edit":        {story: []step{placed(1), holds(1), holds(0), deleted}, want: Withdrawn},
		"withdrawal of an orphan":           {story: []step{placed(1), holds(1), orphaned, holds(0)}, want: Withdrawn},
		"withdrawal by an overtaken edit":   {story: []step{placed(1), holds(1), deleted, placed(2), holds(2), holds(0)}, want: Withdrawn},
		"withdrawal twice for one edit":     {story: []step{placed(1), holds(1), elsewhere(1), placed(1), holds(0), holds(1), holds(0)}, want: Withdrawn},
		"withdrawal of what a backup lacks": {story: []step{placed(1), holds(1), restored(0), holds(0)}, want: Withdrawn},

		"going back":                 {story: []step{placed(1), placed(2), holds(2), holds(1)}, want: WentBack},
		"going back by a restore":    {story: []step{placed(1), placed(2), holds(2), restored(1), holds(1)}},
		"going back past the backup": {story: []step{placed(1), placed(2), placed(3), holds(3), restored(2), holds(1)}, want: WentBack},
		"coming back as it once was": {story: []step{placed(1), placed(2), holds(2), deleted, holds(0), holds(1)}, want: Unasked},
		"arriving where not placed":  {story: []step{elsewhere(1), holds(1)}, want: Unasked},

		"a rollback":                     {staged: true, story: []step{placed(1), good, poisoned(2), holds(2), rolledBack, holds(1)}},
		"a rollback that arrives late":   {staged: true, story: []step{placed(1), good, poisoned(2), holds(2), placed(3), Cursor{Head: 3, Stable: 1}, holds(1)}},
		"a first revision's rollback":    {staged: true, story: []step{poisoned(1), holds(1), Cursor{Head: 1, RolledBack: true}, holds(0)}},
		"a newcomer's stable revision":   {staged: true, story: []step{elsewhere(1), good, placed(2), holds(1)}},
		"going back with no rollback":    {staged: true, story: []step{placed(1), good, placed(2), Cursor{Head: 2, Stable: 1}, holds(2), holds(1)}, want: WentBack},
		"going back by an old rollback":  {staged: true, story: []step{placed(1), good, poisoned(2), rolledBack, placed(3), holds(3), holds(1)}, want: WentBack},
		"a rollback that withdraws":      {staged: true, story: []step{placed(1), good, poisoned(2), holds(2), rolledBack, holds(0)}, want: Withdrawn},
		"a newcomer's untested revision": {staged: true, story: []step{elsewhere(1), placed(2), holds(1)}, want: Unasked},

		"Ready in truth":                  {story: []step{placed(1), ready{0, 1, 1}}},
		"Ready, and overtaken":            {story: []step{placed(1), placed(2), ready{0, 1, 2}}},
		"Ready, and then withdrawn":       {story: []step{placed(1), deleted, ready{0, 1, 0}}},
		"Ready without this cluster":      {story: []step{elsewhere(1), ready{0, 1, 0}}},
		"Ready with nothing there":        {story: []step{placed(1), orphaned, ready{0, 1, 0}}, want: FalseComfort},
		"Ready for the revision before":   {story: []step{placed(1), placed(2), ready{0, 2, 1}}, want: FalseComfort},
		"Ready for what a restore undid":  {story: []step{placed(1), placed(2), restored(1), ready{1, 1, 2}}, want: FalseComfort},
		"Ready for what fails everywhere": {story: []step{poisoned(1), ready{0, 1, 1}}, want: FalseComfort},

		"going back with etcd":              {story: []step{placed(1), holds(1), placed(2), holds(2), rewound(2), holds(1), holds(2)}},
		"going with etcd":                   {story: []step{placed(1), holds(1), rewound(0), holds(0), holds(1)}},
		"coming back with etcd":             {story: []step{placed(1), holds(1), deleted, holds(0), rewound(2), holds(1), holds(0)}},
		"going back past the copy of etcd":  {story: []step{placed(1), holds(1), placed(2), holds(2), rewound(4), holds(1)}, want: WentBack},
		"going although the copy had it":    {story: []step{placed(1), holds(1), rewound(2), holds(0)}, want: Withdrawn},
		"going back before etcd does":       {story: []step{placed(1), holds(1), placed(2), holds(2), holds(1), rewound(2)}, want: WentBack},
		"going back once it has caught up":  {story: []step{placed(1), holds(1), placed(2), holds(2), rewound(2), placed(3), holds(3), holds(1)}, want: WentBack},
		"Ready from before etcd went back":  {story: []step{placed(1), placed(2), rewound(1), ready{0, 2, 1}}},
		"Ready for an edit after a restore": {story: []step{placed(1), rewound(1), placed(2), ready{0, 2, 1}}, want: FalseComfort},
	} {
		t.Run(name, func(t *testing.T) { expectRules(t, &Policy{Name: "mirror", Staged: c.staged}, c.story, c.want) })
	}
}
