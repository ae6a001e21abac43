package nodes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/kube"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/internal/text"
	"github.com/hubward/hubward/internal/wire"
	"github.com/hubward/hubward/spoke/slim"
)

const unknownRuntime = "unknown"

// view is a cluster as one reconcile sees it. What it points to belongs to the
// cache, and must not be changed.
type view struct {
	// nodes are sorted by name.
	nodes []*nodeView

	// leftovers are the NodeStates of nodes that are gone, or that cannot run the agent.
	leftovers []*spokev1.NodeState

	objects map[spokev1.Source]spokev1.NodeConfig
	pods    *podLabels

	// hasAgentPods is true while the agent's namespace has a pod, whoever made it.
	hasAgentPods bool

	// err is a failure of this reconcile that concerns every node, such as a refused write
	// of the agent's workload.
	err error

	// pullErr says why the agent's image may lack its credentials.
	pullErr error

	// keyErr says why the configs' references cannot be encrypted.
	keyErr error
}

// nodeView is one node, with everything that concerns it.
type nodeView struct {
	Node

	object *corev1.Node

	// noAgent says why the node cannot run the agent, or is nil.
	noAgent *Fault

	// state and agent are nil if there is none.
	state *spokev1.NodeState
	agent *corev1.Pod

	// full is set if its NodeState has no room for some config.
	full *Fault

	// stoppedUndos says, for each deleted config whose undo this node has stopped, why.
	stoppedUndos []stoppedUndo

	// writeErr and taintErr are this reconcile's failures to write its NodeState, and to
	// remove its start-up taint.
	writeErr, taintErr error

	// abandoned is true if the agent was removed before it had undone its changes.
	abandoned bool
}

func (r *reconciler) observe(ctx context.Context) (*view, error) {
	var (
		nodes     corev1.NodeList
		states    spokev1.NodeStateList
		agents    corev1.PodList
		daemonSet appsv1.DaemonSet
	)
	c := r.cluster.GetClient()
	if err := errors.Join(
		c.List(ctx, &nodes, client.UnsafeDisableDeepCopy),
		c.List(ctx, &states, client.UnsafeDisableDeepCopy),
		c.List(ctx, &agents, client.UnsafeDisableDeepCopy, client.InNamespace(names.Agent)),
		client.IgnoreNotFound(c.Get(ctx, client.ObjectKey{Namespace: names.Agent, Name: names.Agent}, &daemonSet)),
	); err != nil {
		return nil, fmt.Errorf("listing the nodes: %w", err)
	}
	v := &view{objects: map[spokev1.Source]spokev1.NodeConfig{}}
	v.pods = newPodLabels(&r.podLabels, func() ([]*corev1.Pod, error) { return kube.Cached(ctx, r.cluster.GetCache(), &corev1.Pod{}) })
	byName := make(map[string]*nodeView, len(nodes.Items))
	for i := range nodes.Items {
		n := newNodeView(&nodes.Items[i])
		n.PodLabel = func(key string) []string { return v.pods.on(n.Name, key) }
		v.nodes, byName[n.Name] = append(v.nodes, n), n
	}
	slices.SortFunc(v.nodes, func(a, b *nodeView) int { return strings.Compare(a.Name, b.Name) })

	for i := range states.Items {
		state := &states.Items[i]
		// A node that was made again under its old name has done nothing yet.
		if n := byName[state.Name]; n != nil && n.runsAgent() && !ownedByAnother(state, n.object) {
			n.state = state
		} else if v.isOurs(state) {
			v.leftovers = append(v.leftovers, state)
		}
	}

	for i := range agents.Items {
		pod := &agents.Items[i]
		if slim.HasEnded(pod) {
			continue
		}
		v.hasAgentPods = true
		if n := byName[pod.Spec.NodeName]; n != nil && metav1.IsControlledBy(pod, &daemonSet) && !isServing(n.agent) {
			n.agent = pod
		}
	}

	for _, capability := range r.capabilities {
		objects, err := kinds.Named(capability.Kind()).List(ctx, c, client.UnsafeDisableDeepCopy)
		if err != nil {
			return nil, err
		}
		for _, obj := range objects {
			if obj.GetDeletionTimestamp() == nil {
				v.objects[spokev1.Source{Kind: capability.Kind(), Name: obj.GetName()}] = obj.(spokev1.NodeConfig)
			}
		}
	}
	return v, nil
}

func newNodeView(node *corev1.Node) *nodeView {
	info := node.Status.NodeInfo
	runtime, version, _ := strings.Cut(info.ContainerRuntimeVersion, "://")
	return &nodeView{
		object:  node,
		noAgent: whyNoAgent(cmp.Or(node.Labels[corev1.LabelOSStable], info.OperatingSystem, string(corev1.Linux)), node.Labels),
		Node: Node{Name: node.Name, Labels: node.Labels, Info: spokev1.NodeInfo{
			Runtime:        cmp.Or(text.Line(runtime, wire.MaxWordBytes), unknownRuntime),
			RuntimeVersion: version,
			OSImage:        info.OSImage,
			KubeletVersion: info.KubeletVersion,
			HugePages:      node.Status.Capacity, // The cache keeps nothing else of it.
		}},
	}
}

// node returns the node of a name, or nil.
func (v *view) node(name string) *nodeView {
	if i, found := slices.BinarySearchFunc(v.nodes, name, func(n *nodeView, name string) int { return strings.Compare(n.Name, name) }); found {
		return v.nodes[i]
	}
	return nil
}

// sourcesOnNodes returns the objects from which some node has an entry.
func (v *view) sourcesOnNodes() sets.Set[spokev1.Source] {
	sources := sets.New[spokev1.Source]()
	for _, n := range v.nodes {
		for _, entry := range n.entries() {
			sources.Insert(entry.Source)
		}
	}
	return sources
}

// isOurs reports whether a NodeState is a node's, or was made for a node that is
// gone. A copy under another name is neither.
func (v *view) isOurs(state metav1.Object) bool {
	return v.node(state.GetName()) != nil || slices.ContainsFunc(state.GetOwnerReferences(), func(owner metav1.OwnerReference) bool {
		return owner.Kind == "Node" && owner.Name == state.GetName()
	})
}

func ownedByAnother(state *spokev1.NodeState, node *corev1.Node) bool {
	return len(state.OwnerReferences) > 0 && state.OwnerReferences[0].UID != node.UID
}

func (n *nodeView) runsAgent() bool { return n.noAgent == nil }

func isServing(pod *corev1.Pod) bool {
	return pod != nil && pod.DeletionTimestamp == nil &&
		len(pod.Status.Conditions) > 0 && pod.Status.Conditions[0].Status == corev1.ConditionTrue
}

func (n *nodeView) isReady() bool {
	conditions := n.object.Status.Conditions
	return len(conditions) > 0 && conditions[0].Status == corev1.ConditionTrue
}

// readinessChanged returns when the node last turned Ready or NotReady.
func (n *nodeView) readinessChanged() time.Time {
	if conditions := n.object.Status.Conditions; len(conditions) > 0 {
		return conditions[0].LastTransitionTime.Time
	}
	return time.Time{}
}

// agentProblem says why the agent's last report cannot be trusted, or returns "". A new
// node is not Ready before it has a network, which may need a registry first,
// so a ready agent is distrusted only if the kubelet is silent.
func (n *nodeView) agentProblem() string {
	conditions := n.object.Status.Conditions
	switch {
	case len(conditions) > 0 && conditions[0].Status == corev1.ConditionUnknown:
		return "the node has stopped reporting"
	case n.agent == nil:
		return "the node has no agent pod"
	case isServing(n.agent):
		return ""
	}
	why := "the agent's pod " + n.agent.Name + " is not ready"
	for _, c := range n.agent.Status.ContainerStatuses {
		if c.State.Waiting != nil {
			return why + ": " + c.State.Waiting.Reason
		}
	}
	return why
}

// entries returns what the node's NodeState asks for now.
func (n *nodeView) entries() []spokev1.NodeEntry {
	if n.state == nil {
		return nil
	}
	return n.state.Spec.Entries
}

// entry returns the node's present entry from a source, or nil.
func (n *nodeView) entry(source spokev1.Source) *spokev1.NodeEntry {
	entries := n.entries()
	if i := slices.IndexFunc(entries, func(e spokev1.NodeEntry) bool { return e.Source == source }); i >= 0 {
		return &entries[i]
	}
	return nil
}

// reported returns what the node's agent last said about a source, if anything.
func (n *nodeView) reported(source spokev1.Source) spokev1.NodeEntryStatus {
	if n.state != nil {
		for _, reported := range n.state.Status.Entries {
			if reported.Source == source {
				return reported
			}
		}
	}
	return spokev1.NodeEntryStatus{}
}
