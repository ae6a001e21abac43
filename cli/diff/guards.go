package diff

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/api/reasons"
	"github.com/hubward/hubward/internal/fleet/placement"
	"github.com/hubward/hubward/internal/kinds"
)

// spokesOf returns the spokes that a policy's stages divide among them.
func spokesOf(catalog *placement.Catalog, policy *placement.Policy) (spokes []*hubv1.Spoke) {
	for _, target := range catalog.Targets(policy) {
		if target.Fault == nil {
			spokes = append(spokes, target.Spoke)
		}
	}
	return spokes
}

// unmatchedStages returns a policy's stages that would have no cluster. Of a policy that is not
// in the files, it returns only those that have one now.
func (f *forecast) unmatchedStages(key kinds.Key) []string {
	was, is := f.now.Catalog.Policy(key), f.after.Policy(key)
	if is.Plan == nil {
		return nil
	}
	stages := is.Plan.Unmatched(spokesOf(f.after, is))
	if was == nil || was.Object != is.Object {
		return stages
	}
	already := was.Plan.Unmatched(spokesOf(f.now.Catalog, was))
	return slices.DeleteFunc(stages, func(stage string) bool { return slices.Contains(already, stage) })
}

// closedClusters returns those of a policy, before or after, that could not change now.
func (f *forecast) closedClusters(was, is *placement.Policy) sets.Set[string] {
	targets, closed := f.after.Targets(is), sets.New[string]()
	if was != nil && !is.Object.GetPolicySpec().Urgent {
		targets = append(targets, f.now.Catalog.Targets(was)...)
	}
	for _, target := range targets {
		if target.Window.Closed {
			closed.Insert(target.Cluster)
		}
	}
	return closed
}

// checkLabels sets braked to the catalog as the leader would leave it, and gives after the
// new labels as if they were confirmed.
func (f *forecast) checkLabels(proposed []client.Object) {
	for _, obj := range proposed {
		spoke, ok := obj.(*hubv1.Spoke)
		if !ok {
			continue
		}
		if f.braked == nil {
			f.braked = f.now.CatalogWith(proposed)
		}
		spoke = spoke.DeepCopy()
		delete(spoke.Annotations, hubv1.CheckedLabelsAnnotation)
		f.after.Add(spoke)
	}
	if f.braked != nil {
		for _, spoke := range f.braked.CheckLabels(placement.LabelInputs{Brake: f.brake, Now: time.Now(), Observed: f.now.Observed}).Spokes {
			f.braked.Add(spoke)
		}
	}
}

func (f *forecast) holdsLabels(key kinds.Key) bool {
	return f.braked != nil && f.braked.HeldRelabel(f.braked.Policy(key)) != nil
}

// holdsWithdrawal reports whether the brake would hold a policy's withdrawal from so many clusters.
func (f *forecast) holdsWithdrawal(was, is *placement.Policy, losing, of int) bool {
	if was == nil || (equality.Semantic.DeepEqual(was.Object.GetPolicySpec().Placement, is.Object.GetPolicySpec().Placement) && maps.Equal(was.Grants.IDs, is.Grants.IDs)) {
		return false
	}
	return f.brake.Holds(is.Object, losing, of)
}

// placementWarning says why a policy would not get the clusters that it asks for. Of a policy that the
// files leave as it is, it says only what is new.
func (f *forecast) placementWarning(key kinds.Key) string {
	was, is := f.now.Catalog.Policy(key), f.after.Policy(key)
	problemOf := func(policy *placement.Policy, picks hubv1.Picks) hubv1.Cause {
		return ptr.Deref(cmp.Or(policy.MissingGrant(), ptr.Deref(picks.Pick, hubv1.PickStatus{}).Problem), hubv1.Cause{})
	}
	problem := problemOf(is, f.picks[key])
	if problem.Reason == reasons.FailoverHeld || (was != nil && was.Object.GetGeneration() == is.Object.GetGeneration() && problemOf(was, was.Picks).Reason == problem.Reason) {
		return ""
	}
	return problem.Message
}
