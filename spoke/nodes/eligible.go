package nodes

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
)

// virtualNodeLabels mark the nodes that have no machine of their own to configure. A
// DaemonSet's pod stays pending there, and would hold up its every update.
var virtualNodeLabels = []struct{ key, value string }{
	{"eks.amazonaws.com/compute-type", "fargate"},
	{"type", "virtual-kubelet"},
}

// whyNoAgent returns nil for a node that can run the agent.
func whyNoAgent(os string, labels map[string]string) *Fault {
	if os != string(corev1.Linux) {
		return &Fault{State: spokev1.StateUnsupported, Reason: reasons.UnsupportedOS, Message: fmt.Sprintf("the agent runs only on Linux, and this node has %q", os)}
	}
	for _, label := range virtualNodeLabels {
		if labels[label.key] == label.value {
			return &Fault{
				State: spokev1.StateUnsupported, Reason: reasons.VirtualNode,
				Message: fmt.Sprintf("the label %s=%s marks a virtual node, which cannot run the agent", label.key, label.value),
			}
		}
	}
	return nil
}

// avoidVirtualNodes is the affinity of the agent's pods.
func avoidVirtualNodes() *corev1.Affinity {
	var term corev1.NodeSelectorTerm
	for _, label := range virtualNodeLabels {
		term.MatchExpressions = append(term.MatchExpressions, corev1.NodeSelectorRequirement{
			Key: label.key, Operator: corev1.NodeSelectorOpNotIn, Values: []string{label.value},
		})
	}
	return &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{term}},
	}}
}
