package capacity

import (
	"cmp"
	"math/bits"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/hubward/hubward/internal/market"
	"github.com/hubward/hubward/internal/wire"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
	"github.com/hubward/hubward/spoke/slim"
)

// significantBits is how many a free amount keeps, so it is rounded down by less than a sixteenth.
const significantBits = 5

// measure returns the capacity of slimmed Nodes and Pods.
func measure(nodes []*corev1.Node, pods []*corev1.Pod) *linkv1.Capacity {
	basics := func() market.Amounts { return market.Amounts{market.CPU: 0, market.Memory: 0} }
	c := &linkv1.Capacity{Nodes: int32(len(nodes)), Allocatable: basics(), Free: basics()}
	architectures, free := sets.New[string](), map[string]market.Amounts{}
	for _, node := range nodes {
		if slim.TakesPods(node) {
			architectures.Insert(cmp.Or(node.Status.NodeInfo.Architecture, node.Labels[corev1.LabelArchStable]))
			free[node.Name] = offeredBy(node)
			market.Add(c.Allocatable, free[node.Name])
		}
	}
	for _, pod := range pods {
		if left := free[pod.Spec.NodeName]; left != nil && !slim.HasEnded(pod) {
			slim.Take(left, pod)
		}
	}
	for _, left := range free {
		// What is left on a node that takes no more pods is of use to nobody.
		if pods, counted := left[market.Pods]; !counted || pods > 0 {
			market.Add(c.Free, left)
		}
	}

	// Extended resources are the first to go if there are too many.
	names := market.Names(c.Allocatable)
	slices.SortStableFunc(names, func(a, b string) int { return cmp.Compare(strings.Count(a, "/"), strings.Count(b, "/")) })
	for i, name := range names {
		if c.Free[name] = roundDown(name, c.Free[name]); i >= wire.MaxResources {
			delete(c.Allocatable, name)
			delete(c.Free, name)
		}
	}
	c.Architectures = sets.List(architectures.Delete(""))
	return c
}

// offeredBy returns what a node has for a policy's pods. Nodes with accelerators are usually tainted,
// and a pod that asks for one tolerates that.
func offeredBy(node *corev1.Node) market.Amounts {
	tainted := slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Effect != corev1.TaintEffectPreferNoSchedule })
	offered := market.AmountsOf(node.Status.Allocatable)
	for name, amount := range offered {
		if amount == 0 || (tainted && !strings.Contains(name, "/")) {
			delete(offered, name)
		}
	}
	return offered
}

// roundDown keeps the amounts that people write, such as 10 CPUs or 40Gi, as they are.
func roundDown(name string, amount int64) int64 {
	if name == market.CPU {
		const perCPU = 1 << 10
		return keepBits(amount*perCPU/1000) * 1000 / perCPU
	}
	return keepBits(amount)
}

func keepBits(n int64) int64 {
	dropped := max(0, bits.Len64(uint64(n))-significantBits)
	return n >> dropped << dropped
}
