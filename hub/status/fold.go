// Package status is the leader's view of the fleet: it folds SpokeReports into
// each policy's status, and says on each Spoke whether it is connected.
package status

import (
	"cmp"
	"fmt"
	"path"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/hub/placement"
	"github.com/hubward/hubward/hub/report"
	"github.com/hubward/hubward/internal/kstatus"
	"github.com/hubward/hubward/internal/text"
	"github.com/hubward/hubward/internal/wire"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

const (
	maxProblems = 10

	// maxConditionBytes bounds a condition's message.
	maxConditionBytes = 900
)

// standing is where one cluster stands with one policy. Problems are listed in
// this order.
type standing int

const (
	failed standing = iota
	waiting
	unreachable
	progressing
	ready
	standings
)

// fold returns a copy of the policy's object with the status that it should
// have. entryOf returns what a target last reported, if anything.
func fold(policy *placement.Policy, targets []placement.Target, entryOf func(placement.Target) report.Entry) hubv1.Policy {
	var (
		counts   [standings]int32
		problems [standings][]hubv1.Problem
		nodes    = nodeCounts{}
		replicas *hubv1.ReplicaCount
		saved    fleetSavings
	)
	for _, target := range targets {
		entry := entryOf(target)
		stands, causes := judge(policy, target, entry)
		counts[stands]++
		for _, cause := range causes[:min(len(causes), maxProblems-len(problems[stands]))] {
			problems[stands] = append(problems[stands], hubv1.Problem{Cluster: target.Cluster, Cause: cause})
		}
		if target.Fault != nil || !holds(policy, entry) {
			entry = report.Entry{}
		}
		nodes.add(entry.GetNodes())
		replicas = addReplicas(replicas, entry.GetReplicas())
		saved.add(target.Cluster, entry.GetSavings())
	}

	obj := policy.Object.DeepCopyObject().(hubv1.Policy)
	all := slices.Concat(problems[:]...)
	*obj.GetPolicyStatus() = hubv1.PolicyStatus{
		ObservedGeneration: obj.GetGeneration(),
		ClearedGeneration:  obj.GetGeneration(),
		Revision:           policy.Revision.Short(),
		Clusters: &hubv1.ClusterCount{
			Selected:    counts[ready] + counts[progressing] + counts[waiting] + counts[failed] + counts[unreachable],
			Ready:       counts[ready],
			Progressing: counts[progressing],
			Waiting:     counts[waiting],
			Failed:      counts[failed],
			Unreachable: counts[unreachable],
		},
		Nodes:      nodes.sorted(),
		Replicas:   replicas,
		Savings:    saved.total(obj),
		Problems:   all[:min(len(all), maxProblems)],
		Conditions: obj.GetConditions(),
	}
	setConditions(obj, policy.Fault)
	return obj
}

// holds reports whether an entry is about exactly what the spoke should hold.
func holds(policy *placement.Policy, entry report.Entry) bool {
	return policy.Apply != nil && entry.GetHash() == policy.Apply.GetHash()
}

func judge(policy *placement.Policy, target placement.Target, entry report.Entry) (standing, []hubv1.Cause) {
	if fault := cmp.Or(policy.Fault, target.Fault); fault != nil {
		return failed, []hubv1.Cause{{Reason: fault.Reason, Message: text.Line(fault.Message, wire.MaxMessageBytes)}}
	}
	current := holds(policy, entry)
	connection := meta.FindStatusCondition(target.Spoke.Status.Conditions, hubv1.ConnectedCondition)
	switch {
	case entry.GetState() == linkv1.State_STATE_PAUSED:
		return waiting, entry.Causes
	case current && entry.GetState() == linkv1.State_STATE_READY:
		// What remains are its unsupported nodes. An Orphaned mark is about to go.
		return ready, slices.DeleteFunc(slices.Clone(entry.Causes), func(c hubv1.Cause) bool { return c.Reason == wire.ReasonOrphaned })
	case current && entry.GetState() == linkv1.State_STATE_FAILED && len(entry.Causes) == 0:
		return failed, []hubv1.Cause{{Reason: "Failed", Message: "the cluster's report has no room for the cause; see the object's status there"}}
	case current && entry.GetState() == linkv1.State_STATE_FAILED:
		return failed, entry.Causes
	case !current && policy.Object.GetPolicySpec().Suspend:
		return waiting, nil
	case connection != nil && connection.Status != "True":
		return unreachable, []hubv1.Cause{{Reason: connection.Reason, Message: text.Line(connection.Message, wire.MaxMessageBytes)}}
	case current:
		return progressing, entry.Causes
	default:
		return progressing, nil
	}
}

func setConditions(obj hubv1.Policy, fault *hubv1.Cause) {
	status := obj.GetPolicyStatus()
	n := status.Clusters
	summary := fmt.Sprintf("%d of %s ready", n.Ready, text.Count(n.Selected, "cluster"))
	if n.Ready < n.Selected && len(status.Problems) > 0 {
		first := status.Problems[0]
		if where := path.Join(first.Cluster, first.Node); where != "" {
			first.Message = where + ": " + first.Message
		}
		summary = text.Line(summary+"; "+first.Message, maxConditionBytes)
	}

	switch {
	case fault != nil:
		kstatus.Stalled(obj, fault.Reason, text.Line(fault.Message, maxConditionBytes))
	case n.Selected == 0:
		kstatus.Stalled(obj, "NoClusterSelected", "spec.placement selects no cluster; see: kubectl get spokes --show-labels")
	case n.Failed > 0:
		kstatus.Stalled(obj, "ClustersFailed", summary)
	case n.Waiting > 0 && obj.GetPolicySpec().Suspend:
		kstatus.Stalled(obj, "Suspended", "the policy is suspended; "+summary)
	case n.Progressing > 0:
		kstatus.Reconciling(obj, "Progressing", summary)
	case n.Waiting > 0:
		kstatus.Reconciling(obj, "ClustersWaiting", summary)
	case n.Unreachable > 0:
		kstatus.Reconciling(obj, "ClustersUnreachable", summary)
	default:
		kstatus.Ready(obj, "ClustersReady", summary)
	}
}
