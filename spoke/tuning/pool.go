package tuning

import (
	"cmp"
	"slices"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/tuned"
	"github.com/hubward/hubward/spoke/nodes"
)

// pool holds the profiles of all Tunings.
type pool struct {
	files       map[string]*tuned.File
	definitions map[string][]definition
	conflicts   map[string]*nodes.Fault

	// faults are by Tuning, and show even while no node uses the profile.
	faults map[int]*nodes.Fault

	closures map[spokev1.ProfileName]*closure
}

type definition struct {
	spokev1.Profile
	tuning int
}

// closure is a profile with all those that it may include.
type closure struct {
	definitions []spokev1.Profile
	byTuning    map[int][]spokev1.Profile

	// conflict is set if one of them has two definitions.
	conflict *nodes.Fault
}

// defines reports whether a profile of a Tuning is a part of the closure.
func (c *closure) defines(name spokev1.ProfileName) bool {
	return slices.ContainsFunc(c.definitions, func(p spokev1.Profile) bool { return p.Name == name })
}

func newPool(tunings []*spokev1.Tuning) *pool {
	p := &pool{
		files:       map[string]*tuned.File{},
		definitions: map[string][]definition{},
		conflicts:   map[string]*nodes.Fault{},
		faults:      map[int]*nodes.Fault{},
		closures:    map[spokev1.ProfileName]*closure{},
	}
	for i, tuning := range tunings {
		for _, profile := range tuning.Spec.Profiles {
			p.definitions[string(profile.Name)] = append(p.definitions[string(profile.Name)], definition{profile, i})
		}
	}
	for i, tuning := range tunings {
		for _, profile := range tuning.Spec.Profiles {
			name := string(profile.Name)
			file, err := tuned.Parse(profile.Data)
			if _, known := p.files[name]; !known {
				p.files[name] = file
			}
			if other, found := p.conflictingTuning(profile); found {
				conflict := nodes.Failed(reasons.ProfileConflict,
					"Tunings %s and %s define profile %s differently, so its nodes keep what they have: rename one, or make them equal",
					tunings[min(i, other)].Name, tunings[max(i, other)].Name, name)
				p.conflicts[name] = cmp.Or(p.conflicts[name], conflict)
				p.faults[i] = cmp.Or(p.faults[i], conflict)
			} else if err != nil {
				p.faults[i] = cmp.Or(p.faults[i], nodes.Failed(reasons.InvalidProfile, "profile %s, %v", name, err))
			}
		}
	}
	return p
}

// conflictingTuning returns the first Tuning that has another text under the profile's name.
func (p *pool) conflictingTuning(profile spokev1.Profile) (tuning int, found bool) {
	definitions := p.definitions[string(profile.Name)]
	i := slices.IndexFunc(definitions, func(d definition) bool { return !tuned.SameText(d.Data, profile.Data) })
	if i < 0 {
		return 0, false
	}
	return definitions[i].tuning, true
}

func (p *pool) reach(profile spokev1.ProfileName) *closure {
	if r := p.closures[profile]; r != nil {
		return r
	}
	r := &closure{byTuning: map[int][]spokev1.Profile{}}
	for _, name := range tuned.Reach(string(profile), p.files) {
		r.definitions = append(r.definitions, p.definitions[name][0].Profile)
		r.conflict = cmp.Or(r.conflict, p.conflicts[name])
		for _, d := range p.definitions[name] {
			r.byTuning[d.tuning] = append(r.byTuning[d.tuning], d.Profile)
		}
	}
	p.closures[profile] = r
	return r
}
