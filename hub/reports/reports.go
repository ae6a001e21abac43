// Package reports keeps every SpokeReport in unpacked form, for the leader's controllers.
package reports

import (
	"context"
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/log"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/fleet/report"
	"github.com/hubward/hubward/internal/fleet/rollout"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/kube"
	"github.com/hubward/hubward/internal/names"
)

// Store has the reports by their Spoke's name. The zero value is empty. What it returns is
// shared, and must not be modified.
type Store struct {
	fill    sync.Once
	fillErr error

	mu        sync.RWMutex
	bySpoke   map[string]*report.Unpacked
	listeners []func(Change)
}

// Change is a new version of a cluster's report.
type Change struct {
	Cluster       string
	Before, After *report.Unpacked
}

// missing stands for the report of a cluster that has none.
var missing = &report.Unpacked{}

// Fill returns once the store has every report.
func (s *Store) Fill(ctx context.Context, informers cache.Informers) error {
	s.fill.Do(func() { s.fillErr = kube.Follow(ctx, informers, &hubv1.SpokeReport{}, s.Set) })
	return s.fillErr
}

// Follow is Fill, and then Listen.
func (s *Store) Follow(ctx context.Context, informers cache.Informers, changed func(Change)) error {
	defer s.Listen(changed)
	return s.Fill(ctx, informers)
}

// Listen has changed called for each later change. changed must not block.
func (s *Store) Listen(changed func(Change)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.listeners = append(s.listeners, changed)
}

// Set stores or removes a report.
func (s *Store) Set(obj *hubv1.SpokeReport, deleted bool) {
	change := Change{Cluster: obj.Name, Before: s.Of(obj.Name), After: missing}
	if !deleted {
		unpacked, err := report.Unpack(obj)
		if change.After = &unpacked; err != nil {
			log.Log.Error(err, "Treating a SpokeReport as empty")
		}
	}

	s.mu.Lock()
	if s.bySpoke == nil {
		s.bySpoke = map[string]*report.Unpacked{}
	}
	if s.bySpoke[obj.Name] = change.After; deleted {
		delete(s.bySpoke, obj.Name)
	}
	listeners := s.listeners
	s.mu.Unlock()
	for _, changed := range listeners {
		changed(change)
	}
}

// Of returns a cluster's report. It is never nil.
func (s *Store) Of(cluster string) *report.Unpacked {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if found := s.bySpoke[cluster]; found != nil {
		return found
	}
	return missing
}

// Observed returns what a cluster last reported of an object.
func (s *Store) Observed(cluster string, key kinds.Key) rollout.Observed {
	return s.Of(cluster).Observed(key.ID())
}

// Entries returns the IDs of the entries that differ.
func (c Change) Entries() sets.Set[names.Digest] {
	return sets.New(c.After.Entries.ChangedSince(c.Before.Entries)...)
}

// ChangesRoom reports whether the cluster, or some namespace's share of it, has become full or ceased to be.
func (c Change) ChangesRoom() bool {
	return c.Before.IsFull("") != c.After.IsFull("") || !slices.Equal(c.Before.FullNamespaces, c.After.FullNamespaces)
}

// ChangesStream reports whether the report has come or gone, or its stream has ended or begun again.
func (c Change) ChangesStream() bool {
	return (c.Before.Object == nil) != (c.After.Object == nil) || !c.Before.ClosedAt.Equal(c.After.ClosedAt)
}

// ChangesCapacity reports whether the cluster says anything new of its nodes.
func (c Change) ChangesCapacity() bool {
	return !maps.Equal(c.Before.Free, c.After.Free) || !maps.Equal(c.Before.Allocatable, c.After.Allocatable) || !slices.Equal(c.Before.Architectures, c.After.Architectures)
}
