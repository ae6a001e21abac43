package health

import (
	"cmp"
	"slices"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/savings"
	"github.com/hubward/hubward/internal/wire"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

// fleetSavings adds up the savings of a policy's clusters.
type fleetSavings struct{ sum hubv1.Savings }

// add counts a selected cluster. reported is nil if it has said nothing about
// this revision, and for a kind that has no savings.
func (f *fleetSavings) add(cluster string, reported *linkv1.Savings) {
	s := wire.SavingsOf(reported)
	if !savings.HasData(s) {
		f.sum.ClustersWithoutData++
	}
	if s == nil {
		return
	}
	f.sum.Totals = savings.Plus(f.sum.Totals, s.Totals)
	for _, saving := range s.Largest {
		f.sum.Largest = append(f.sum.Largest, hubv1.Saving{Cluster: cluster, Saving: saving})
	}
	slices.SortStableFunc(f.sum.Largest, func(a, b hubv1.Saving) int {
		return cmp.Or(savings.Compare(savings.Of(a.Free), savings.Of(b.Free)), cmp.Compare(a.Cluster, b.Cluster))
	})
	f.sum.Largest = f.sum.Largest[:min(len(f.sum.Largest), savings.MaxLargest)]
}

// total returns nil for a kind that has no savings.
func (f *fleetSavings) total(policy hubv1.Policy) *hubv1.Savings {
	if !kinds.OfPolicy(policy).HasSavings {
		return nil
	}
	return &f.sum
}
