package slim

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/hubward/hubward/internal/market"
)

// TakesPods reports whether a Node runs Linux and gets new pods, its taints aside.
func TakesPods(node *corev1.Node) bool {
	ready := slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
	return ready && !node.Spec.Unschedulable && node.DeletionTimestamp == nil && cmp.Or(node.Status.NodeInfo.OperatingSystem, "linux") == "linux"
}

// Take reduces the amounts that a slimmed Pod needs, down to zero.
func Take(from market.Amounts, pod *corev1.Pod) {
	reduce := func(name string, amount int64) {
		if have, counted := from[name]; counted {
			from[name] = max(0, have-amount)
		}
	}
	reduce(market.Pods, 1)
	for name, quantity := range Requests(pod) {
		reduce(string(name), market.Amount(string(name), quantity))
	}
}
