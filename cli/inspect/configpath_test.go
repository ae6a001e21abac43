package inspect

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
)

func TestWhatAnAgentFoundCountsBeforeHowTheClusterWasSetUp(t *testing.T) {
	var (
		nodes  []corev1.Node
		states []spokev1.NodeState
	)
	add := func(name, runtime, provider string, entries ...spokev1.NodeEntryStatus) {
		node, state := corev1.Node{}, spokev1.NodeState{}
		node.Name, node.Status.NodeInfo.ContainerRuntimeVersion, node.Spec.ProviderID = name, runtime, provider
		state.Name, state.Status.Entries = name, entries
		nodes, states = append(nodes, node), append(states, state)
	}
	registry, tuning := spokev1.Source{Kind: spokev1.RegistryConfigKind}, spokev1.Source{Kind: spokev1.TuningKind}
	add("failing", "containerd://2.2.0", "", spokev1.NodeEntryStatus{Source: registry, State: spokev1.StateFailed, Reason: reasons.ConfigPathIgnored})
	add("working", "containerd://1.7.28", "", spokev1.NodeEntryStatus{Source: registry, State: spokev1.StateReady})
	add("tuned", "containerd://1.7.28", "", spokev1.NodeEntryStatus{Source: tuning, State: spokev1.StateReady})
	add("cri-o", "cri-o://1.34.1", "")
	add("kind", "containerd://2.2.0", "kind://docker/a/b")
	add("older-kind", "containerd://2.1.4", "kind://docker/a/b")

	g := NewWithT(t)
	g.Expect(configPaths(nodes, states, true)).To(Equal(ConfigPaths{Unset: []string{"failing"}, Stock: []string{"tuned", "older-kind"}}))
	g.Expect(configPaths(nodes, states, false)).To(Equal(ConfigPaths{Unset: []string{"failing"}}))
	g.Expect(configPaths(nodes, nil, false).Problem()).To(BeEmpty())
}
