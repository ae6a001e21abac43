package gateway

import (
	"maps"
	"slices"
	"sync"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/fleet/placement"
	"github.com/hubward/hubward/internal/kinds"
)

// sessions passes the hub's changes on to this replica's streams. A spoke may
// briefly have several, until its SpokeReport says which one counts.
type sessions struct {
	mu      sync.RWMutex
	bySpoke map[string][]*session
}

func newSessions() *sessions { return &sessions{bySpoke: map[string][]*session{}} }

func (all *sessions) add(s *session) (remove func()) {
	all.mu.Lock()
	defer all.mu.Unlock()
	name := s.caller.name
	all.bySpoke[name] = append(all.bySpoke[name], s)
	return func() {
		all.mu.Lock()
		defer all.mu.Unlock()
		all.bySpoke[name] = slices.DeleteFunc(all.bySpoke[name], func(other *session) bool { return other == s })
		if len(all.bySpoke[name]) == 0 {
			delete(all.bySpoke, name)
		}
	}
}

func (all *sessions) list() []*session {
	all.mu.RLock()
	defer all.mu.RUnlock()
	return slices.Concat(slices.Collect(maps.Values(all.bySpoke))...)
}

func (all *sessions) has(spoke, streamID string) bool {
	all.mu.RLock()
	defer all.mu.RUnlock()
	return slices.ContainsFunc(all.bySpoke[spoke], func(s *session) bool { return s.id == streamID })
}

// PolicyChanged implements placement.Listener.
func (all *sessions) PolicyChanged(key kinds.Key, affectsSpokes bool) {
	if !affectsSpokes {
		return
	}
	all.mu.RLock()
	defer all.mu.RUnlock()
	for _, list := range all.bySpoke {
		for _, s := range list {
			s.pending.Add(key)
		}
	}
}

// SpokeChanged implements placement.Listener.
func (all *sessions) SpokeChanged(before, after *hubv1.Spoke) {
	if before == nil {
		return
	}
	all.mu.RLock()
	defer all.mu.RUnlock()
	for _, s := range all.bySpoke[before.Name] {
		if err := s.caller.authorize(after); err != nil {
			s.end(err)
		} else if !placement.PlacedAlike(before, after) {
			s.placementChanged.Raise()
		}
	}
}

// ContractChanged implements placement.Listener.
func (all *sessions) ContractChanged(contract *hubv1.Contract) {
	all.mu.RLock()
	defer all.mu.RUnlock()
	for _, s := range all.bySpoke[contract.Spec.Provider] {
		s.placementChanged.Raise()
	}
}

func (all *sessions) reportChanged(report *hubv1.SpokeReport, _ bool) {
	all.mu.RLock()
	defer all.mu.RUnlock()
	for _, s := range all.bySpoke[report.Name] {
		s.reportChanged.Raise()
	}
}
