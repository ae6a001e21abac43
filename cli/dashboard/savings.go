package dashboard

import (
	corev1 "k8s.io/api/core/v1"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/savings"
	"github.com/hubward/hubward/internal/wire"
)

// savings returns the sums in a RecommendationPolicy's status, and the clusters
// that they were made of. Two policies may select the same workloads, so theirs
// are never added up.
func (c column) savings() savingsView {
	view := savingsView{Policy: c.Key.Name, Clusters: []clusterSavings{}, Largest: []targetSaving{}}
	if sum := c.Object.GetPolicyStatus().Savings; sum != nil {
		view.totalsView, view.WithoutData = viewTotals(sum.Totals), sum.ClustersWithoutData
		for _, s := range sum.Largest {
			view.Largest = append(view.Largest, targetSaving{s.Cluster, s.Kind, s.Namespace, s.Name, s.Recommender, viewAmounts(s.Free)})
		}
	}
	for _, p := range c.places {
		if reported := wire.SavingsOf(p.Entry.GetSavings()); p.Current && savings.HasData(reported) {
			view.Clusters = append(view.Clusters, clusterSavings{viewTotals(reported.Totals), p.Spoke.Name})
		}
	}
	return view
}

func viewTotals(t spokev1.Totals) totalsView {
	return totalsView{Free: viewAmounts(t.Free), Add: viewAmounts(t.Add), Targets: t.Targets, Changes: t.Changes, AtRisk: t.AtRisk}
}

func viewAmounts(list corev1.ResourceList) amountsView {
	a := savings.Of(list)
	return amountsView{Cores: a.Cores(), Memory: a.MemoryBytes, Storage: a.StorageBytes, LoadBalancers: a.LoadBalancers}
}
