package chaos

import (
	"slices"
	"sync"
	"time"

	"github.com/hubward/hubward/e2e/chaos/internal/history"
)

// role is what a policy is there to show.
type role struct {
	name string
	form form

	// sysctl is the key of a TuningPolicy.
	sysctl string

	staged bool

	// picks goes to one of its clusters. Unless it is steady, it fails over.
	picks bool

	// byLabel moves the policy by the Spokes' labels, not by its own placement.
	byLabel bool

	// steady is never edited, so nothing may ever happen to it.
	steady bool

	// guard is the slip that a steady policy must survive, besides its deletion.
	guard kind

	// late is made once, after the first backup, so the restore orphans it for the
	// rest of the run.
	late bool
}

var roles = []role{
	{name: "steady", form: tuning, sysctl: "kernel.msgmax", steady: true},
	{name: "steady-label", form: registry, steady: true, guard: relabelAll},
	{name: "steady-login", form: registry, steady: true, guard: wrongSecret, staged: true},
	{name: "steady-night", form: registry, steady: true, guard: editByDay},
	{name: "steady-chart", form: chart, steady: true, guard: relabelAll},
	{name: "steady-function", form: function, steady: true, guard: relabelAll},
	{name: "steady-pick", form: manifests, steady: true, guard: relabelAll, picks: true},
	{name: "plain", form: tuning, sysctl: "fs.aio-max-nr"},
	{name: "staged", form: tuning, sysctl: "vm.max_map_count", staged: true},
	{name: "labelled", form: tuning, sysctl: "kernel.keys.maxkeys", byLabel: true},
	{name: "late", form: tuning, sysctl: "fs.inotify.max_user_watches", late: true},
	{name: "plain-bundle", form: manifests},
	{name: fetchingName, form: chart, staged: true},
	{name: "plain-function", form: function},
	{name: "picked", form: manifests, picks: true},
	{name: "plain-mirror", form: registry},
	{name: "staged-mirror", form: registry, staged: true},
}

// subject is one policy, with its history so far.
type subject struct {
	role

	// repository is the address of the charts.
	repository string

	// turn is held by whoever edits the policy while faults strike.
	turn sync.Mutex

	mu      sync.Mutex
	history history.Policy
	held    map[history.Place]history.Serial

	// serials has the serial of each revision that a status has named.
	serials map[string]history.Serial
}

func newSubject(r role, repository string) *subject {
	s := &subject{
		role:       r,
		repository: repository,
		history:    history.Policy{Name: r.name, Staged: r.staged, Versions: []history.Version{{}}},
		held:       map[history.Place]history.Serial{},
		serials:    map[string]history.Serial{},
	}
	if r.picks {
		s.history.Picks = &history.Picks{Count: pickCount, FailoverAfter: r.failoverAfter()}
	}
	return s
}

// record notes a version, before the hub is told of it.
func (s *subject) record(v history.Version) {
	s.mu.Lock()
	defer s.mu.Unlock()
	v.At = time.Now()
	s.history.Versions = append(s.history.Versions, v)
}

func (s *subject) last() history.Version {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.history.Versions[len(s.history.Versions)-1]
}

// nextSerial is above all others, also those that a restore has lost.
func (s *subject) nextSerial() history.Serial {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.MaxFunc(s.history.Versions, func(a, b history.Version) int { return int(a.Serial - b.Serial) }).Serial + 1
}

// see notes what a place holds.
func (s *subject) see(place history.Place, serial history.Serial) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.held[place] == serial {
		return
	}
	s.held[place] = serial
	if seen := (history.Sighting{At: time.Now(), Place: place, Serial: serial}); slices.Contains(history.PartNames, place.Name) {
		s.history.Parts = append(s.history.Parts, seen)
	} else {
		s.history.Sightings = append(s.history.Sightings, seen)
	}
}
