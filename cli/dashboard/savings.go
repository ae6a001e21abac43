package dashboard

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/cli/fleet"
	"github.com/hubward/hubward/internal/fleet/health"
	"github.com/hubward/hubward/internal/savings"
	"github.com/hubward/hubward/internal/wire"
)

// savings returns what each of a RecommendationPolicy's clusters has reported. The page adds
// up those that match the search. Two policies may select the same workloads, so theirs
// are never added up.
func (c column) savings() savingsView {
	view := savingsView{Policy: c.Key.Name, Clusters: []clusterSavings{}, Largest: []targetSaving{}, LeftOut: []hubv1.Problem{}}
	for _, p := range c.places {
		reported := wire.SavingsOf(p.Entry.GetSavings())
		cause := whyOutdated(p)
		if cause == nil && (!p.Current || !savings.HasData(reported)) {
			cause = &hubv1.Cause{Reason: reasons.NoData, Message: "it has not completed a run of this revision, or has too little history"}
		}
		if cause != nil {
			view.LeftOut = append(view.LeftOut, hubv1.Problem{Cluster: p.Cluster, Cause: *cause})
			continue
		}
		view.Clusters = append(view.Clusters, clusterSavings{viewTotals(reported.Totals), p.Cluster})
		for _, s := range reported.Largest {
			view.Largest = append(view.Largest, targetSaving{p.Cluster, s.Kind, s.Namespace, s.Name, s.Recommender, viewAmounts(s.Free), savings.Of(s.Free)})
		}
	}
	slices.SortStableFunc(view.Largest, func(a, b targetSaving) int { return savings.Compare(a.amounts, b.amounts) })
	return view
}

// whyOutdated returns nil if a cluster's figures are being kept up to date.
func whyOutdated(p fleet.Place) *hubv1.Cause {
	switch {
	case p.Fault != nil:
		return p.Fault
	case p.State == fleet.Unknown:
		return &hubv1.Cause{Reason: string(fleet.Unknown), Message: "the hub is not running, or your rights do not reveal the cluster's state"}
	case health.WhySavingsOutdated(p.Spoke, p.Entry) != nil:
		return health.WhySavingsOutdated(p.Spoke, p.Entry)
	case len(p.Causes) > 0 && (!p.Current || p.State == health.Waiting):
		return &p.Causes[0]
	default:
		return nil
	}
}

func viewTotals(t spokev1.Totals) totalsView {
	return totalsView{Free: viewAmounts(t.Free), Add: viewAmounts(t.Add), Targets: t.Targets, Changes: t.Changes, AtRisk: t.AtRisk}
}

func viewAmounts(list corev1.ResourceList) amountsView {
	a := savings.Of(list)
	return amountsView{Cores: a.Cores(), Memory: a.MemoryBytes, Storage: a.StorageBytes, LoadBalancers: a.LoadBalancers}
}
