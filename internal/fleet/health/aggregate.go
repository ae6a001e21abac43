// Package health evaluates each cluster's state for a policy, and aggregates those states into the
// policy's status. The hub, the CLI and the dashboard all use it.
package health

import (
	"slices"

	"k8s.io/utils/ptr"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/fleet/placement"
	"github.com/hubward/hubward/internal/fleet/rollout"
)

// MaxProblems is how many causes a policy's status names.
const MaxProblems = 10

// Aggregate returns a copy of the policy's object with the status that it should
// have.
func Aggregate(policy *placement.Policy, clusters []Cluster, clearance rollout.Clearance) hubv1.Policy {
	return Count(policy, clusters).aggregate(policy, clusters, clearance)
}

// Aggregate is the function of that name, for a policy whose plan is steady or has just taken a step from there.
func (t *Tally) Aggregate(policy *placement.Policy, clearance rollout.Clearance) hubv1.Policy {
	return t.aggregate(policy, nil, clearance)
}

// aggregate needs clusters only to describe a rollback.
func (t *Tally) aggregate(policy *placement.Policy, clusters []Cluster, clearance rollout.Clearance) hubv1.Policy {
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
	if policy.Plan != nil {
		status.Revision, status.Rollout = policy.Plan.Head, policy.Plan.Cursor.DeepCopy()
	}
	if status.Rollout != nil && status.Rollout.Failure != nil && status.Rollout.Failure.Cluster != "" {
		status.Problems = append(status.Problems, *status.Rollout.Failure)
	}

	var counts [len(worstFirst)]int32
	nodes := nodeCounts{}
	for handle, n := range t.counts {
		adds := handle.Value()
		counts[adds.state.rank()] += n
		for _, count := range adds.nodes[:adds.runtimes] {
			nodes.add(count, n)
		}
		if adds.hasReplicas {
			sum := ptr.Deref(status.Replicas, hubv1.ReplicaCount{})
			status.Replicas = &hubv1.ReplicaCount{Desired: sum.Desired + n*adds.replicas.Desired, Ready: sum.Ready + n*adds.replicas.Ready}
		}
	}

	all := slices.Concat(status.Problems, t.problems(status.Problems), clearance.Leaving)
	status.Problems, status.Nodes, status.Savings = all[:min(len(all), MaxProblems)], nodes.sorted(), t.savings()
	status.Clusters = &hubv1.ClusterCount{
		Selected:    int32(len(t.rows)),
		Ready:       counts[Ready.rank()],
		Progressing: counts[Progressing.rank()],
		Waiting:     counts[Waiting.rank()],
		Failed:      counts[Failed.rank()],
		Unreachable: counts[Unreachable.rank()],
		Leaving:     int32(len(clearance.Leaving)),
	}
	setConditions(obj, policy, clusters, t.fault)
	return obj
}

// problems returns the first causes of each state, the worst first. It leaves out those that are known.
func (t *Tally) problems(known []hubv1.Problem) []hubv1.Problem {
	if t.detailed == 0 {
		return nil
	}
	var byState [len(worstFirst)][]hubv1.Problem
	for _, r := range t.rows {
		if r.details == nil {
			continue
		}
		found, causes := &byState[r.details.state.rank()], r.details.causes
		for _, cause := range causes[:min(len(causes), MaxProblems-len(*found))] {
			if problem := (hubv1.Problem{Cluster: r.cluster, Cause: cause}); !slices.Contains(known, problem) {
				*found = append(*found, problem)
			}
		}
	}
	return slices.Concat(byState[:]...)
}
