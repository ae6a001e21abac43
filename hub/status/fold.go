// Package status is the leader's view of the fleet: it folds SpokeReports into
// each policy's status, moves its rollout on, and says on each Spoke whether it
// is connected.
package status

import (
	"slices"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/hub/placement"
	"github.com/hubward/hubward/hub/report"
	"github.com/hubward/hubward/hub/rollout"
)

const maxProblems = 10

// fold returns a copy of the policy's object with the status that it should
// have.
func fold(policy *placement.Policy, clusters []cluster, clearance rollout.Clearance) hubv1.Policy {
	obj := policy.Object.DeepCopyObject().(hubv1.Policy)
	status := obj.GetPolicyStatus()
	*status = hubv1.PolicyStatus{
		ObservedGeneration: obj.GetGeneration(),
		ClearedGeneration:  clearance.Generation,
		ClearedPlacement:   clearance.Placement,
		HeldWithdrawal:     clearance.Held,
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
		counts   [standings]int32
		problems [standings][]hubv1.Problem
		nodes    = nodeCounts{}
		saved    fleetSavings
	)
	for _, c := range clusters {
		stands, causes, hasHead := c.judge(policy, fault)
		counts[stands]++
		for _, cause := range causes[:min(len(causes), maxProblems-len(problems[stands]))] {
			if problem := (hubv1.Problem{Cluster: c.Cluster, Cause: cause}); !slices.Contains(status.Problems, problem) {
				problems[stands] = append(problems[stands], problem)
			}
		}
		if !hasHead {
			c.entry = report.Entry{}
		}
		nodes.add(c.entry.GetNodes())
		status.Replicas = addReplicas(status.Replicas, c.entry.GetReplicas())
		saved.add(c.Cluster, c.entry.GetSavings())
	}

	all := slices.Concat(status.Problems, slices.Concat(problems[:]...))
	status.Problems, status.Nodes, status.Savings = all[:min(len(all), maxProblems)], nodes.sorted(), saved.total(obj)
	status.Clusters = &hubv1.ClusterCount{
		Selected:    int32(len(clusters)),
		Ready:       counts[ready],
		Progressing: counts[progressing],
		Waiting:     counts[waiting],
		Failed:      counts[failed],
		Unreachable: counts[unreachable],
	}
	setConditions(obj, policy, clusters, fault)
	return obj
}
