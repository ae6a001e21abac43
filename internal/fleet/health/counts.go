package health

import (
	"fmt"
	"maps"
	"slices"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/text"
	"github.com/hubward/hubward/internal/wire"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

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
		sum.Outranked += count.GetOutranked()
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

// NodesWithout says why a policy that is ready on all of its clusters is not in effect on their nodes. The
// reason is empty if some node has it, and so is the message if all have.
func NodesWithout(policy hubv1.Policy) (reason, message string) {
	var total, ready, outranked int32
	for _, count := range policy.GetPolicyStatus().Nodes {
		total, ready, outranked = total+count.Total, ready+count.Ready, outranked+count.Outranked
	}
	switch {
	case total == 0 && kinds.OfPolicy(policy).IsForNodes:
		return reasons.NoNodeSelected, "they report no selected node"
	case outranked == 0:
		return "", ""
	case outranked == ready:
		reason = reasons.Outranked
	}
	return reason, fmt.Sprintf("another Tuning's profile wins on %d of %s", outranked, text.Count(total, "node"))
}

// addReplicas returns nil if both arguments are.
func addReplicas(sum *hubv1.ReplicaCount, count *linkv1.ReplicaCount) *hubv1.ReplicaCount {
	if count == nil {
		return sum
	}
	if sum == nil {
		sum = &hubv1.ReplicaCount{}
	}
	sum.Desired += count.GetDesired()
	sum.Ready += count.GetReady()
	return sum
}
