package health

import (
	"cmp"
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

// nodeCounts sums nodes by runtime.
type nodeCounts map[string]spokev1.NodeCount

func nodeCountOf(count *linkv1.NodeCount) spokev1.NodeCount {
	return spokev1.NodeCount{
		Runtime: count.GetRuntime(), Ready: count.GetReady(), Progressing: count.GetProgressing(),
		Failed: count.GetFailed(), Unsupported: count.GetUnsupported(), Outranked: count.GetOutranked(),
	}
}

// add counts the nodes of so many clusters.
func (sums nodeCounts) add(count spokev1.NodeCount, clusters int32) {
	sum := sums[count.Runtime]
	sum.Runtime = count.Runtime
	sum.Ready += clusters * count.Ready
	sum.Progressing += clusters * count.Progressing
	sum.Failed += clusters * count.Failed
	sum.Unsupported += clusters * count.Unsupported
	sum.Outranked += clusters * count.Outranked
	sum.Total = sum.Ready + sum.Progressing + sum.Failed + sum.Unsupported
	sums[count.Runtime] = sum
}

// sorted returns the sums by runtime. Spokes choose those names, so only the commonest keep theirs.
func (sums nodeCounts) sorted() []spokev1.NodeCount {
	byName := func(a, b spokev1.NodeCount) int { return cmp.Compare(a.Runtime, b.Runtime) }
	commonestFirst := func(a, b spokev1.NodeCount) int { return cmp.Or(cmp.Compare(b.Total, a.Total), byName(a, b)) }
	bounded := nodeCounts{}
	for i, sum := range slices.SortedFunc(maps.Values(sums), commonestFirst) {
		if i >= wire.MaxRuntimes {
			sum.Runtime = wire.OtherRuntimes
		}
		bounded.add(sum, 1)
	}
	return slices.SortedFunc(maps.Values(bounded), byName)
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
