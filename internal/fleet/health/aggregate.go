// Package health evaluates each cluster's state for a policy, and aggregates those states into the
// policy's status. The hub, the CLI and the dashboard all use it.
package health

import (
	"slices"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/fleet/placement"
	"github.com/hubward/hubward/internal/fleet/report"
	"github.com/hubward/hubward/internal/fleet/rollout"
)

// MaxProblems is how many causes a policy's status names.
const MaxProblems = 10

// Aggregate returns a copy of the policy's object with the status that it should
// have.
func Aggregate(policy *placement.Policy, clusters []Cluster, clearance rollout.Clearance) hubv1.Policy {
	obj := policy.Object.DeepCopyObject().(hubv1.Policy)
	status := obj.GetPolicyStatus()
	*status = hubv1.PolicyStatus{
		ObservedGeneration: obj.GetGeneration(),
		ClearedGeneration:  clearance.Generation,
		ClearedPlacement:   clearance.Placement,
		ClearedGrants:      clearance.Grants,
		Picks:              policy.Picks,
		HeldWithdrawal:     clearance.Held,
		HeldRelabel:        clearance.Relabel,
		Conditions:         status.Conditions,
	}
	fault := deliveryFault(policy)
	if policy.Plan != nil {
		status.Revision, status.Rollout = policy.Plan.Head, policy.Plan.Cursor.DeepCopy()
	}
	if status.Rollout != nil && status.Rollout.Failure != nil && status.Rollout.Failure.Cluster != "" {
		status.Problems = append(status.Problems, *status.Rollout.Failure)
	}

	var (
		counts   [len(worstFirst)]int32
		problems [len(worstFirst)][]hubv1.Problem
		nodes    = nodeCounts{}
		saved    fleetSavings
	)
	for _, c := range clusters {
		state, causes, hasHead := c.evaluate(policy, fault)
		counts[state.rank()]++
		for _, cause := range causes[:min(len(causes), MaxProblems-len(problems[state.rank()]))] {
			if problem := (hubv1.Problem{Cluster: c.Cluster, Cause: cause}); !slices.Contains(status.Problems, problem) {
				problems[state.rank()] = append(problems[state.rank()], problem)
			}
		}
		if !hasHead {
			c.Entry = report.Entry{}
		}
		nodes.add(c.Entry.GetNodes())
		status.Replicas = addReplicas(status.Replicas, c.Entry.GetReplicas())
		saved.add(c.Cluster, c.currentSavings())
	}

	all := slices.Concat(status.Problems, slices.Concat(problems[:]...), clearance.Leaving)
	status.Problems, status.Nodes, status.Savings = all[:min(len(all), MaxProblems)], nodes.sorted(), saved.total(obj)
	status.Clusters = &hubv1.ClusterCount{
		Selected:    int32(len(clusters)),
		Ready:       counts[Ready.rank()],
		Progressing: counts[Progressing.rank()],
		Waiting:     counts[Waiting.rank()],
		Failed:      counts[Failed.rank()],
		Unreachable: counts[Unreachable.rank()],
		Leaving:     int32(len(clearance.Leaving)),
	}
	setConditions(obj, policy, clusters, fault)
	return obj
}
