// Package status is the leader's view of the fleet: it folds SpokeReports into
// each policy's status, and says on each Spoke whether it is connected.
package status

import (
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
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
// have. entryOf returns what a spoke last reported of it, if anything.
func fold(policy *placement.Policy, spokes []*hubv1.Spoke, entryOf func(spoke string) report.Entry) hubv1.Policy {
	var (
		counts   [standings]int32
		problems [standings][]hubv1.Problem
		nodes    = nodeCounts{}
	)
	for _, spoke := range spokes {
		if !policy.Selects(spoke) {
			continue
		}
		entry := entryOf(spoke.Name)
		stands, causes := judge(policy, spoke, entry)
		counts[stands]++
		for _, cause := range causes[:min(len(causes), maxProblems-len(problems[stands]))] {
			problems[stands] = append(problems[stands], hubv1.Problem{Cluster: spoke.Name, Cause: cause})
		}
		if holds(policy, entry) {
			nodes.add(entry.GetNodes())
		}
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

func judge(policy *placement.Policy, spoke *hubv1.Spoke, entry report.Entry) (standing, []hubv1.Cause) {
	current := holds(policy, entry)
	connection := meta.FindStatusCondition(spoke.Status.Conditions, hubv1.ConnectedCondition)
	switch {
	case policy.Fault != nil:
		return failed, []hubv1.Cause{{Reason: policy.Fault.Reason, Message: text.Line(policy.Fault.Message, wire.MaxMessageBytes)}}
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
		where := first.Cluster
		if first.Node != "" {
			where += "/" + first.Node
		}
		summary = text.Line(fmt.Sprintf("%s; %s: %s", summary, where, first.Message), maxConditionBytes)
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

// nodeCounts sums nodes by runtime. Spokes choose the runtimes' names, so
// their number is bounded.
type nodeCounts map[string]*spokev1.NodeCount

func (sums nodeCounts) add(counts []*linkv1.NodeCount) {
	for _, count := range counts {
		runtime := count.GetRuntime()
		if sums[runtime] == nil && len(sums) >= wire.MaxRuntimes {
			runtime = wire.OtherRuntimes
		}
		if sums[runtime] == nil {
			sums[runtime] = &spokev1.NodeCount{Runtime: runtime}
		}
		sum := sums[runtime]
		sum.Ready += count.GetReady()
		sum.Progressing += count.GetProgressing()
		sum.Failed += count.GetFailed()
		sum.Unsupported += count.GetUnsupported()
		sum.Total = sum.Ready + sum.Progressing + sum.Failed + sum.Unsupported
	}
}

func (sums nodeCounts) sorted() []spokev1.NodeCount {
	var counts []spokev1.NodeCount
	for _, runtime := range slices.Sorted(maps.Keys(sums)) {
		counts = append(counts, *sums[runtime])
	}
	return counts
}
