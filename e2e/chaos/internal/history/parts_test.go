package history

import (
	"testing"
	"time"
)

type (
	// bundle is a sighting of the delivered object on edge-1.
	bundle Serial

	// part is one of its object part-0, which the revisions 3 and 6 drop.
	part Serial
)

func (b bundle) happen(p *Policy, at time.Time) {
	p.Sightings = append(p.Sightings, Sighting{at, Place{"edge-1", Object}, Serial(b)})
}

func (s part) happen(p *Policy, at time.Time) {
	p.Parts = append(p.Parts, Sighting{at, Place{"edge-1", "part-0"}, Serial(s)})
}

func TestOnlyWhatABundleDropsIsPruned(t *testing.T) {
	edits := []step{placed(1), placed(2), placed(3), placed(4), Version{Tombstone: true}}
	for name, c := range map[string]struct {
		story []step
		want  Rule
	}{
		"dropped, and brought back":    {story: []step{bundle(2), part(2), bundle(3), part(0), bundle(4), part(4)}},
		"brought back before it went":  {story: []step{bundle(2), part(2), bundle(3), bundle(4), part(4)}},
		"pruned late":                  {story: []step{bundle(2), part(2), bundle(3), bundle(4), part(0), part(4)}},
		"withdrawn with its bundle":    {story: []step{bundle(1), part(1), bundle(0), part(0)}},
		"lost with etcd":               {story: []step{bundle(1), part(1), rewound(0), part(0), bundle(0)}},
		"kept, and pruned":             {story: []step{bundle(1), part(1), bundle(2), part(0)}, want: Pruned},
		"pruned for a skipped version": {story: []step{bundle(2), part(2), bundle(4), part(0)}, want: Pruned},
		"pruned once it was back":      {story: []step{bundle(2), part(2), bundle(3), bundle(4), part(4), part(0)}, want: Pruned},
		"written although dropped":     {story: []step{bundle(3), part(3)}, want: Unasked},
		"written from an old render":   {story: []step{bundle(1), bundle(2), part(2), part(1)}, want: WentBack},
	} {
		t.Run(name, func(t *testing.T) { expectRules(t, &Policy{Name: "shop"}, append(edits, c.story...), c.want) })
	}
}
