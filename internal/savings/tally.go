package savings

import (
	"cmp"
	"slices"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
)

// MaxLargest is how many of the largest savings a status names.
const MaxLargest = 10

// Entry is what a Tally needs of a Recommendation.
type Entry struct {
	Target      spokev1.TargetReference
	Recommender spokev1.RecommenderName
	Action      spokev1.Action
	AtRisk      bool
	Saving      Amounts
}

// EntryOf returns a Recommendation's entry.
func EntryOf(r *spokev1.Recommendation) Entry {
	return Entry{r.Spec.TargetRef, r.Spec.Recommender, r.Status.Action, r.Status.AtRisk, Of(r.Status.Saving)}
}

// Changes reports whether an action changes anything.
func Changes(action spokev1.Action) bool {
	return action == spokev1.ActionPatch || action == spokev1.ActionCreate || action == spokev1.ActionDelete
}

// Tally keeps the entry that counts for each target. Fewer replicas and smaller
// pods free the same spare capacity, so their savings must not be added.
type Tally map[spokev1.TargetReference]Entry

// Add takes an entry into account. The order does not matter.
func (t Tally) Add(e Entry) {
	if old, found := t[e.Target]; found {
		atRisk := e.AtRisk || old.AtRisk
		if Precedence(old, e) < 0 {
			e = old
		}
		e.AtRisk = atRisk
	}
	t[e.Target] = e
}

// Precedence puts first the one of a target's entries that counts: a change
// before none, then Resource, Replicas and HPA, then the smaller saving.
func Precedence(a, b Entry) int {
	return cmp.Or(
		first(Changes(a.Action), Changes(b.Action)),
		first(a.Recommender == spokev1.RecommenderResource, b.Recommender == spokev1.RecommenderResource),
		first(a.Recommender == spokev1.RecommenderReplicas, b.Recommender == spokev1.RecommenderReplicas),
		Compare(b.Saving, a.Saving),
		cmp.Compare(b.Action, a.Action),
	)
}

// first orders true before false.
func first(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

// Sum returns the totals, and the largest savings.
func (t Tally) Sum() *spokev1.Savings {
	var (
		free, needed Amounts
		largest      []Entry
	)
	sum := &spokev1.Savings{Totals: spokev1.Totals{Targets: int64(len(t))}}
	for _, e := range t {
		free, needed = free.Plus(e.Saving.Positive()), needed.Plus(e.Saving.Times(-1).Positive())
		if Changes(e.Action) {
			sum.Changes++
		}
		if e.AtRisk {
			sum.AtRisk++
		}
		if e.Action == spokev1.ActionNoData {
			sum.WithoutData++
		}
		if Compare(e.Saving, Amounts{}) < 0 {
			largest = append(largest, e)
		}
	}
	sum.Free, sum.Add = free.List(), needed.List()
	slices.SortFunc(largest, func(a, b Entry) int {
		return cmp.Or(Compare(a.Saving, b.Saving), cmp.Compare(a.Target.Namespace, b.Target.Namespace),
			cmp.Compare(a.Target.Name, b.Target.Name), cmp.Compare(a.Target.Kind, b.Target.Kind))
	})
	for _, e := range largest[:min(len(largest), MaxLargest)] {
		sum.Largest = append(sum.Largest, spokev1.Saving{
			Kind: e.Target.Kind, Namespace: e.Target.Namespace, Name: e.Target.Name, Recommender: string(e.Recommender), Free: e.Saving.List(),
		})
	}
	return sum
}

// Plus returns the sum of two totals.
func Plus(a, b spokev1.Totals) spokev1.Totals {
	return spokev1.Totals{
		Free: Of(a.Free).Plus(Of(b.Free)).List(), Add: Of(a.Add).Plus(Of(b.Add)).List(),
		Targets: add(a.Targets, b.Targets), Changes: add(a.Changes, b.Changes), AtRisk: add(a.AtRisk, b.AtRisk), WithoutData: add(a.WithoutData, b.WithoutData),
	}
}

// HasData reports whether a cluster has completed a run, and had enough history
// for some target, if it has any.
func HasData(s *spokev1.Savings) bool {
	return s != nil && (s.Targets == 0 || s.WithoutData < s.Targets)
}
