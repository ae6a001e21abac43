package health

import (
	"maps"
	"slices"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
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
