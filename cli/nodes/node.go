package nodes

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
)

// The states that a node can have besides those of a config.
const (
	// Unknown means that the agent's report is hidden from the user, or may be out of date.
	Unknown spokev1.State = "Unknown"

	// Unmanaged means that no config applies to the node.
	Unmanaged spokev1.State = "Unmanaged"
)

// worstFirst is the order in which a config's state becomes the node's.
var worstFirst = []spokev1.State{spokev1.StateFailed, Unknown, spokev1.StateProgressing, spokev1.StateUnsupported, spokev1.StateReady}

// Node is one node, with what Hubward does on it.
type Node struct {
	Name string `json:"name"`

	// Ready is the Node's own condition.
	Ready corev1.ConditionStatus `json:"ready"`

	Runtime        string `json:"runtime"`
	RuntimeVersion string `json:"runtimeVersion,omitempty"`
	KubeletVersion string `json:"kubeletVersion,omitempty"`
	KernelVersion  string `json:"kernelVersion,omitempty"`
	OSImage        string `json:"osImage,omitempty"`

	// Profile is the TuneD profile that the node should have. ProfileInEffect is true once a
	// running agent has reported that it has.
	Profile         string `json:"profile,omitempty"`
	ProfileInEffect bool   `json:"profileInEffect,omitempty"`

	// State is the worst among its Configs, and Message is the cause.
	State   spokev1.State `json:"state"`
	Message string        `json:"message,omitempty"`
	Configs []ConfigState `json:"configs,omitempty"`

	// state is empty if the node has no NodeState, and doubt says why its status cannot be trusted.
	state  spokev1.NodeState
	doubt  string
	bootID string
}

// ConfigState is where a node stands with one RegistryConfig or Tuning.
type ConfigState struct {
	spokev1.Source

	State   spokev1.State `json:"state"`
	Message string        `json:"message,omitempty"`
}

func (cl *cluster) evaluate(object *corev1.Node) Node {
	info := object.Status.NodeInfo
	n := Node{
		Name: object.Name, Ready: corev1.ConditionUnknown, State: Unmanaged,
		KubeletVersion: info.KubeletVersion, KernelVersion: info.KernelVersion, OSImage: info.OSImage, bootID: info.BootID,
	}
	n.Runtime, n.RuntimeVersion, _ = strings.Cut(info.ContainerRuntimeVersion, "://")
	isSilent := false
	for _, c := range object.Status.Conditions {
		if c.Type == corev1.NodeReady {
			n.Ready, isSilent = c.Status, c.Status == corev1.ConditionUnknown
		}
	}
	// A node that was made again under its old name has done nothing yet.
	if state := cl.states[n.Name]; state != nil && (len(state.OwnerReferences) == 0 || state.OwnerReferences[0].UID == object.UID) {
		n.state = *state
	}
	switch hasWork := len(n.state.Spec.Entries)+len(n.state.Status.Entries) > 0; {
	case len(cl.hidden) > 0:
		n.doubt = "you may not list the cluster's " + strings.Join(cl.hidden, ", ")
	case hasWork && isSilent:
		n.doubt = "the node has stopped reporting"
	case hasWork && !cl.hasAgent[n.Name]:
		n.doubt = "the node's agent is not running"
	}

	n.addEntries()
	for _, c := range cl.configs {
		n.addConfig(c, object)
	}
	n.sumUp()
	return n
}

// addEntries adds what the agent says of each entry, and of what it has yet to undo.
func (n *Node) addEntries() {
	for _, entry := range n.state.Spec.Entries {
		c := ConfigState{entry.Source, spokev1.StateProgressing, "the agent has not reported on this version yet"}
		if reported := n.reported(entry.Source); reported.Hash == entry.Hash {
			c.State, c.Message = reported.State, reported.Message
		}
		if n.doubt != "" {
			c.State, c.Message = Unknown, n.doubt
		}
		if entry.Profile != nil {
			n.ProfileInEffect = c.State == spokev1.StateReady && (n.Profile == "" || n.ProfileInEffect)
			n.Profile = string(entry.Profile.Name)
		}
		n.Configs = append(n.Configs, c)
	}
	for _, reported := range n.state.Status.Entries {
		if n.config(reported.Source) == nil {
			n.Configs = append(n.Configs, ConfigState{reported.Source, reported.State, strings.TrimSuffix("it is being undone: "+reported.Message, ": ")})
		}
	}
}

// addConfig adds what the spoke has decided without the agent, such as a conflict, or a turn that has yet to come.
func (n *Node) addConfig(c config, object *corev1.Node) {
	found, own := c.stateOn(n, object), n.config(c.Source)
	switch {
	case found.State == "":
	case own == nil:
		n.Configs = append(n.Configs, found)
	case found.State != Unknown && rank(found.State) < rank(own.State):
		*own = found
	}
}

// stateOn has no State if the config's status says nothing against the node. A status names only
// ten nodes, so for the others this goes by the counts of their runtime.
func (c config) stateOn(n *Node, object *corev1.Node) ConfigState {
	if i := slices.IndexFunc(c.Problems, func(p spokev1.NodeProblem) bool { return p.Node == n.Name && p.State != spokev1.StateReady }); i >= 0 {
		return ConfigState{c.Source, c.Problems[i].State, c.Problems[i].Message}
	}
	i := slices.IndexFunc(c.Nodes, func(count spokev1.NodeCount) bool { return count.Runtime == cmp.Or(n.Runtime, "unknown") })
	if i < 0 || !c.selector.Matches(labels.Set(object.Labels)) {
		return ConfigState{}
	}
	const unnamed = "its status has no room for this node's cause"
	switch count, os := c.Nodes[i], object.Labels[corev1.LabelOSStable]; {
	case os != "" && os != string(corev1.Linux):
		return ConfigState{c.Source, spokev1.StateUnsupported, fmt.Sprintf("the agent runs only on Linux, and this node has %q", os)}
	case slices.Contains(c.ProgressingNodes, n.Name), count.Progressing == count.Total && c.hasUnnamed():
		return ConfigState{c.Source, spokev1.StateProgressing, "the node has yet to take its newest version"}
	case count.Ready == count.Total || !c.hasUnnamed():
		return ConfigState{}
	case count.Unsupported == count.Total:
		return ConfigState{c.Source, spokev1.StateUnsupported, unnamed}
	case count.Failed == count.Total:
		return ConfigState{c.Source, spokev1.StateFailed, unnamed}
	default:
		return ConfigState{c.Source, Unknown, "it is not on this node, and " + unnamed}
	}
}

// hasUnnamed reports whether more nodes are not ready than the status names.
func (c config) hasUnnamed() bool {
	named := slices.Clone(c.ProgressingNodes)
	for _, p := range c.Problems {
		named = append(named, p.Node)
	}
	unready := 0
	for _, count := range c.Nodes {
		unready += int(count.Total - count.Ready)
	}
	slices.Sort(named)
	return unready > len(slices.Compact(named))
}

func (n *Node) sumUp() {
	if len(n.Configs) > 0 {
		worst := slices.MinFunc(n.Configs, func(a, b ConfigState) int { return rank(a.State) - rank(b.State) })
		if n.State = worst.State; n.State != spokev1.StateReady {
			n.Message = fmt.Sprintf("%s %s: %s", worst.Kind, worst.Name, worst.Message)
		}
	}
	if synced := meta.FindStatusCondition(n.state.Status.Conditions, spokev1.SyncedCondition); synced != nil {
		n.State, n.Message = spokev1.StateFailed, synced.Message
	}
	if n.doubt != "" && n.State != spokev1.StateFailed {
		n.State, n.Message = Unknown, n.doubt
	}
}

// rank puts a state that a later release has added before all others.
func rank(state spokev1.State) int { return slices.Index(worstFirst, state) }

func (n *Node) config(source spokev1.Source) *ConfigState {
	if i := slices.IndexFunc(n.Configs, func(c ConfigState) bool { return c.Source == source }); i >= 0 {
		return &n.Configs[i]
	}
	return nil
}

func (n *Node) reported(source spokev1.Source) spokev1.NodeEntryStatus {
	if i := slices.IndexFunc(n.state.Status.Entries, func(s spokev1.NodeEntryStatus) bool { return s.Source == source }); i >= 0 {
		return n.state.Status.Entries[i]
	}
	return spokev1.NodeEntryStatus{}
}
