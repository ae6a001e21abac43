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

	// sysctl is the key of a TuningPolicy. A RegistryPolicy has none.
	sysctl string

	staged bool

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
	{name: "steady", sysctl: "kernel.msgmax", steady: true},
	{name: "steady-label", steady: true, guard: relabelAll},
	{name: "steady-login", steady: true, guard: wrongSecret, staged: true},
	{name: "steady-night", steady: true, guard: editByDay},
	{name: "plain", sysctl: "fs.aio-max-nr"},
	{name: "staged", sysctl: "vm.max_map_count", staged: true},
	{name: "labelled", sysctl: "kernel.keys.maxkeys", byLabel: true},
	{name: "late", sysctl: "fs.inotify.max_user_watches", late: true},
	{name: "plain-mirror"},
	{name: "staged-mirror", staged: true},
}

// subject is one policy, with its history so far.
type subject struct {
	role

	mu      sync.Mutex
	history history.Policy
	held    map[history.Place]history.Serial

	// serials has the serial of each revision that a status has named.
	serials map[string]history.Serial
}

func newSubject(r role) *subject {
	return &subject{
		role:    r,
		history: history.Policy{Name: r.name, Staged: r.staged, Versions: []history.Version{{}}},
		held:    map[history.Place]history.Serial{},
		serials: map[string]history.Serial{},
	}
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
	s.history.Sightings = append(s.history.Sightings, history.Sighting{At: time.Now(), Place: place, Serial: serial})
}
