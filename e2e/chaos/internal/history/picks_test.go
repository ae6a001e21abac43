package history

import (
	"testing"
	"time"
)

const one, two = "edge-1", "edge-2"

type (
	// picked is a decision for one cluster, on the latest version.
	picked string

	// copied is a sighting of the delivered object and its workload.
	copied struct {
		cluster string
		serial  Serial
	}

	// offline is an outage of edge-1 that has just ended, and had lasted for this long.
	offline time.Duration
)

func (c picked) happen(p *Policy, at time.Time) {
	last := p.Versions[len(p.Versions)-1]
	p.Picks.Decisions = append(p.Picks.Decisions, Decision{At: at, UID: Serial(last.Hub).String(), Hub: last.Hub, Serial: last.Serial, Clusters: []string{string(c)}})
}

func (c copied) happen(p *Policy, at time.Time) {
	p.Sightings = append(p.Sightings, Sighting{at, Place{c.cluster, Object}, c.serial}, Sighting{at, Place{c.cluster, Workload}, c.serial})
}

func (o offline) happen(p *Policy, at time.Time) {
	p.Picks.Outages = append(p.Picks.Outages, Outage{Cluster: one, From: at.Add(-time.Duration(o)), Until: at})
}

func TestPicks(t *testing.T) {
	type rules = []Rule
	start := []step{placed(1), picked(one), copied{one, 1}}
	long, short := offline(3*time.Second), offline(time.Second)
	poisonedElsewhere := Version{Serial: 2, Clusters: other, Poisoned: true}
	for name, c := range map[string]struct {
		sticky bool
		story  []step
		want   rules
	}{
		"a move by an edit":            {story: []step{elsewhere(2), picked(two), copied{two, 2}, copied{one, 0}}},
		"a move by a past edit":        {story: []step{elsewhere(2), placed(3), picked(two), copied{two, 3}, copied{one, 0}}},
		"a failover":                   {story: []step{long, picked(two), copied{two, 1}, copied{one, 0}}},
		"a deletion":                   {story: []step{Version{Tombstone: true}, copied{one, 0}}},
		"a restored hub's own pick":    {story: []step{restored(1), picked(two)}},
		"a copy that etcd has lost":    {story: []step{rewound(0), copied{one, 0}, copied{one, 1}}},
		"a move for no cause":          {story: []step{placed(2), picked(two)}, want: rules{Flapped}},
		"a failover that is early":     {story: []step{short, picked(two)}, want: rules{Flapped}},
		"a failover that is not set":   {sticky: true, story: []step{long, picked(two)}, want: rules{Flapped}},
		"a move by a restored hub":     {sticky: true, story: []step{restored(1), picked(two)}, want: rules{Flapped}},
		"a move back":                  {story: []step{long, picked(two), picked(one)}, want: rules{Flapped}},
		"two failovers for one outage": {story: []step{long, picked(two), Version{Serial: 2, Clusters: []string{one}}, picked(one), placed(3), picked(two)}, want: rules{Flapped}},

		"going before the next is there": {story: []step{long, picked(two), copied{one, 0}, copied{two, 1}}, want: rules{BrokeFirst}},
		"going while the next is broken": {story: []step{poisonedElsewhere, picked(two), copied{two, 2}, copied{one, 0}}, want: rules{BrokeFirst}},
		"going while picked":             {story: []step{copied{one, 0}}, want: rules{Withdrawn, BrokeFirst}},
		"going after an idle restore":    {story: []step{rewound(3), copied{one, 0}}, want: rules{Withdrawn, BrokeFirst}},
		"a copy that was never picked":   {story: []step{copied{two, 1}}, want: rules{Unasked}},
		"a copy that comes back":         {story: []step{long, picked(two), copied{two, 1}, copied{one, 0}, copied{one, 1}}, want: rules{Unasked}},
	} {
		t.Run(name, func(t *testing.T) {
			p := &Policy{Name: "search", Picks: &Picks{Count: 1, FailoverAfter: 2 * time.Second}}
			if c.sticky {
				p.Picks.FailoverAfter = 0
			}
			expectRules(t, p, append(start, c.story...), c.want...)
		})
	}
}
