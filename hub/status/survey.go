package status

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/fleet/health"
	"github.com/hubward/hubward/internal/fleet/placement"
	"github.com/hubward/hubward/internal/fleet/rollout"
)

// maxChanged bounds the clusters that wait to be evaluated again for one policy. With more, all are.
const maxChanged = 1000

// survey is what one reconcile knows of a policy's clusters. The rollout's step and the status both
// follow from it, so they agree. It has either a tally or every cluster.
type survey struct {
	tally    *health.Tally
	clusters []health.Cluster

	references placement.References

	// nextChange is when a maintenance window first ends it, or the zero time.
	nextChange time.Time
}

func (s survey) aggregate(policy *placement.Policy, clearance rollout.Clearance) hubv1.Policy {
	if s.tally != nil {
		return s.tally.Aggregate(policy, clearance)
	}
	return health.Aggregate(policy, s.clusters, clearance)
}

func (s survey) forRollout(policy *placement.Policy) []rollout.Cluster {
	if s.tally != nil {
		return s.tally.ForRollout()
	}
	clusters := make([]rollout.Cluster, 0, len(s.clusters))
	for _, c := range s.clusters {
		// A contract that cannot be used says nothing about a revision.
		if c.Fault == nil {
			clusters = append(clusters, c.ForRollout(policy))
		}
	}
	return clusters
}

// untilNextChange returns zero if there is none.
func (s survey) untilNextChange() time.Duration {
	if s.nextChange.IsZero() {
		return 0
	}
	return max(time.Until(s.nextChange), time.Millisecond)
}

// changes are what has happened to a policy's clusters since its last survey.
type changes struct {
	mu       sync.Mutex
	clusters sets.Set[string]
	all      bool
}

func (c *changes) add(cluster string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.all:
	case len(c.clusters) >= maxChanged:
		c.clusters, c.all = nil, true
	case c.clusters == nil:
		c.clusters = sets.New(cluster)
	default:
		c.clusters.Insert(cluster)
	}
}

func (c *changes) addAll() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.clusters, c.all = nil, true
}

func (c *changes) take() (clusters sets.Set[string], all bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	clusters, all, c.clusters, c.all = c.clusters, c.all, nil, false
	return clusters, all
}

// survey evaluates only the clusters that have changed, as long as the policy's plan is steady. The
// next step of any other plan depends on each cluster.
func (r *policyReconciler) survey(policy *placement.Policy, state *policyState) survey {
	defer state.timed(time.Now())
	// The changes are taken before anything is read, so one that comes meanwhile is left for the next survey.
	changed, all := state.changes.take()
	last := state.surveyed
	state.surveyed = survey{}
	if policy.Plan == nil || !policy.Plan.IsSteady() || len(policy.Object.GetPolicySpec().Placement.Contracts) > 0 {
		return r.surveyAll(policy)
	}

	expired := !last.nextChange.IsZero() && !time.Now().Before(last.nextChange)
	if all || expired || last.tally == nil || !last.tally.MoveTo(policy) {
		last = r.surveyAll(policy)
		last.tally, last.clusters = health.Count(policy, last.clusters), nil
	} else {
		var targets []placement.Target
		for cluster := range changed {
			if spoke := r.catalog.Spoke(cluster); spoke != nil && last.tally.Has(cluster) {
				targets = append(targets, r.catalog.TargetOn(policy, spoke))
			}
		}
		for _, c := range health.Join(policy, targets, r.reports.Of) {
			last.tally.Update(c)
		}
	}
	if next, missing := r.catalog.Snapshot(policy, last.references); next != policy || len(missing) > 0 {
		return r.surveyAll(policy) // New content of a Secret may begin a rollout.
	}
	state.surveyed = last
	return last
}

func (r *policyReconciler) surveyAll(policy *placement.Policy) survey {
	targets := r.catalog.Targets(policy)
	clusters := health.Join(policy, targets, r.reports.Of)
	return survey{clusters: clusters, references: policy.References(targets), nextChange: health.NextChange(clusters)}
}
