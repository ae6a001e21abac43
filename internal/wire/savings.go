package wire

import (
	corev1 "k8s.io/api/core/v1"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/savings"
	"github.com/hubward/hubward/internal/text"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

// What one cluster may claim: ten million cores or objects, and 16 PiB.
const (
	maxSavedCount = 10_000_000
	maxSavedBytes = 1 << 54
)

// Savings returns savings as the wire carries them. Both may be nil.
func Savings(s *spokev1.Savings) *linkv1.Savings {
	if s == nil {
		return nil
	}
	amounts := func(list corev1.ResourceList) *linkv1.SavedAmounts {
		a := savings.Of(list)
		return &linkv1.SavedAmounts{Millicores: a.Millicores, MemoryBytes: a.MemoryBytes, StorageBytes: a.StorageBytes, LoadBalancers: a.LoadBalancers}
	}
	sent := &linkv1.Savings{Free: amounts(s.Free), Add: amounts(s.Add), Targets: s.Targets, Changes: s.Changes, AtRisk: s.AtRisk, WithoutData: s.WithoutData}
	for _, l := range s.Largest {
		sent.Largest = append(sent.Largest, &linkv1.Saving{Kind: l.Kind, Namespace: l.Namespace, Name: l.Name, Recommender: l.Recommender, Free: amounts(l.Free)})
	}
	return sent
}

// SavingsOf reads what a spoke claims, bounded in size, and safe to sum and to
// print. Both may be nil.
func SavingsOf(claimed *linkv1.Savings) *spokev1.Savings {
	if claimed == nil {
		return nil
	}
	count := func(n int64) int64 { return min(max(n, 0), maxSavedCount) }
	s := &spokev1.Savings{Totals: spokev1.Totals{
		Free: boundAmounts(claimed.GetFree()).Positive().List(), Add: boundAmounts(claimed.GetAdd()).Positive().List(),
		Targets: count(claimed.GetTargets()), Changes: count(claimed.GetChanges()), AtRisk: count(claimed.GetAtRisk()), WithoutData: count(claimed.GetWithoutData()),
	}}
	for _, l := range claimed.GetLargest()[:min(len(claimed.GetLargest()), savings.MaxLargest)] {
		s.Largest = append(s.Largest, spokev1.Saving{
			Kind: text.Line(l.GetKind(), MaxWordBytes), Namespace: text.Line(l.GetNamespace(), MaxWordBytes), Name: text.Line(l.GetName(), MaxNameBytes),
			Recommender: text.Line(l.GetRecommender(), len(spokev1.RecommenderResource)), Free: boundAmounts(l.GetFree()).List(),
		})
	}
	return s
}

// BoundSavings returns a copy of what a spoke claims, as SavingsOf bounds it.
func BoundSavings(claimed *linkv1.Savings) *linkv1.Savings { return Savings(SavingsOf(claimed)) }

func boundAmounts(a *linkv1.SavedAmounts) savings.Amounts {
	within := func(n, most int64) int64 { return min(max(n, -most), most) }
	return savings.Amounts{
		Millicores: within(a.GetMillicores(), 1000*maxSavedCount), MemoryBytes: within(a.GetMemoryBytes(), maxSavedBytes),
		StorageBytes: within(a.GetStorageBytes(), maxSavedBytes), LoadBalancers: within(a.GetLoadBalancers(), maxSavedCount),
	}
}
