package seller

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
)

// Under NVIDIA's default runtime, a container that asks for no GPU sees all of its node's. So a
// node with GPUs is lent only with them.

// gpuLabels are those that NVIDIA's operator, GKE, EKS and AKS put on such nodes. They show GPUs
// that no device plugin offers.
var gpuLabels = []string{"nvidia.com/gpu.present", "cloud.google.com/gke-accelerator", "k8s.amazonaws.com/accelerator", "kubernetes.azure.com/accelerator"}

func isGPU(resource string) bool {
	return strings.HasPrefix(resource, "nvidia.com/") || (strings.Contains(resource, "/") && strings.Contains(strings.ToLower(resource), "gpu"))
}

// gpusIn returns the kinds of GPU of which a list has some.
func gpusIn(list corev1.ResourceList) (gpus []string) {
	for name, quantity := range list {
		if isGPU(string(name)) && quantity.Sign() > 0 {
			gpus = append(gpus, string(name))
		}
	}
	slices.Sort(gpus)
	return gpus
}

func isGPUNode(n *corev1.Node) bool {
	labelled := slices.ContainsFunc(gpuLabels, func(key string) bool { return n.Labels[key] != "" && n.Labels[key] != "false" })
	return labelled || len(gpusIn(n.Status.Allocatable)) > 0
}

// closedNodes returns the nodes that a selector matches and no taint guards, and whose GPUs are
// not among those lent.
func (c *capacity) closedNodes(selector labels.Selector, lent []string) (closed []*corev1.Node) {
	for _, n := range c.gpuNodes {
		own := gpusIn(n.Status.Allocatable)
		isLent := slices.ContainsFunc(own, func(gpu string) bool { return slices.Contains(lent, gpu) })
		// Kubernetes's own taints pass, and a pod that asks for a GPU may tolerate one that is named after it.
		repels := slices.ContainsFunc(n.Spec.Taints, func(t corev1.Taint) bool {
			return t.Effect != corev1.TaintEffectPreferNoSchedule && !strings.HasPrefix(t.Key, "node.kubernetes.io/") && !slices.Contains(lent, t.Key)
		})
		if selector.Matches(labels.Set(n.Labels)) && !isLent && !repels {
			closed = append(closed, n)
		}
	}
	return closed
}

// without returns a selector that rules the closed nodes out. It goes by one of gpuLabels if it
// can, since that also covers the nodes that come later.
func (c *capacity) without(selector labels.Selector, closed []*corev1.Node) labels.Selector {
	if len(closed) == 0 {
		return selector
	}
	var hosts []string
	for _, n := range closed {
		hosts = append(hosts, n.Labels[corev1.LabelHostname])
	}
	exclusion, _ := labels.NewRequirement(corev1.LabelHostname, selection.NotIn, hosts) // They are labels' values.
	for _, key := range gpuLabels {
		onAllClosed := !slices.ContainsFunc(closed, func(n *corev1.Node) bool { return !labels.Set(n.Labels).Has(key) })
		onOpen := slices.ContainsFunc(c.nodes, func(n *node) bool {
			return n.labels.Has(key) && selector.Matches(n.labels) && !slices.Contains(hosts, n.labels[corev1.LabelHostname])
		})
		if onAllClosed && !onOpen {
			exclusion, _ = labels.NewRequirement(key, selection.DoesNotExist, nil)
			break
		}
	}
	return selector.Add(*exclusion)
}
