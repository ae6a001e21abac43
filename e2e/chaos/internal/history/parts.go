package history

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// PartNames are the objects of a bundle that come and go. Each revision drops one, and brings one back.
var PartNames = []string{"part-0", "part-1", "part-2"}

// HasPart reports whether a bundle's revision has a place. It has all but one of PartNames.
func HasPart(serial Serial, part string) bool {
	return serial != 0 && PartNames[int(serial)%len(PartNames)] != part
}

// checkParts holds each part against the bundle on its own cluster, which is to a part what a policy is
// to a cluster. It finds those that were deleted, or written, when no revision of the bundle asked for it.
func (p *Policy) checkParts() (violations []Violation) {
	byPlace := map[Place][]Sighting{}
	for _, seen := range p.Parts {
		byPlace[seen.Place] = append(byPlace[seen.Place], seen)
	}
	for _, place := range slices.SortedFunc(maps.Keys(byPlace), func(a, b Place) int { return strings.Compare(a.String(), b.String()) }) {
		bundle := Policy{Name: p.Name, Versions: []Version{{}}, Sightings: byPlace[place], Rewinds: p.Rewinds}
		for _, seen := range p.sightingsOf(Object) {
			switch {
			case seen.Place.Cluster != place.Cluster:
			case HasPart(seen.Serial, place.Name):
				bundle.Versions = append(bundle.Versions, Version{At: seen.At, Serial: seen.Serial, Clusters: []string{place.Cluster}})
			default:
				bundle.Versions = append(bundle.Versions, Version{At: seen.At, Tombstone: true})
			}
		}
		for _, v := range bundle.checkSightings() {
			if v.Rule == Withdrawn {
				v.Rule, v.Message = Pruned, fmt.Sprintf("%s: %s was deleted, although the bundle had kept it", p.Name, place)
			}
			violations = append(violations, v)
		}
	}
	return violations
}

// sightingsOf returns those of one place of every cluster.
func (p *Policy) sightingsOf(name string) []Sighting {
	return slices.DeleteFunc(slices.Clone(p.Sightings), func(seen Sighting) bool { return seen.Place.Name != name })
}
