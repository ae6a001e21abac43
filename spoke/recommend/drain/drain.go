// Package drain works out which nodes a cluster can do without, by placing their pods on the others as a
// scheduler would.
package drain

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/hubward/hubward/spoke/slim"
)

// Cluster is a cluster's nodes with their pods. Add the nodes and volumes before the pods.
type Cluster struct {
	nodes   map[string]*node
	pending []*pod

	// volumes has the node affinity of each claim's volume, by namespace/name.
	volumes map[string]*nodeaffinity.LazyErrorNodeSelector
}

type node struct {
	// Node has only a name, labels and the taints that keep pods off.
	*corev1.Node

	// pool is the same for nodes that can stand in for each other.
	pool string

	// usable is false for a node that takes no pods, or that the plan has removed.
	usable bool

	// room is what it has for the pods that can move, and free is what they leave of that.
	room, free amounts

	pods []*pod

	// receives names a pod that the plan has placed here.
	receives string
}

// New returns an empty cluster.
func New() *Cluster {
	return &Cluster{nodes: map[string]*node{}, volumes: map[string]*nodeaffinity.LazyErrorNodeSelector{}}
}

// AddNode adds a node.
func (c *Cluster) AddNode(full *corev1.Node) {
	n := &node{Node: &corev1.Node{}, room: amountsOf(full.Status.Allocatable), free: amountsOf(full.Status.Allocatable)}
	n.Name, n.Labels = full.Name, full.Labels
	n.usable = !full.Spec.Unschedulable && full.DeletionTimestamp == nil && slices.ContainsFunc(full.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
	pool := []string{full.Labels[corev1.LabelOSStable], full.Labels[corev1.LabelArchStable]}
	for _, taint := range full.Spec.Taints {
		if taint.Effect != corev1.TaintEffectPreferNoSchedule {
			n.Spec.Taints, pool = append(n.Spec.Taints, taint), append(pool, taint.ToString())
		}
	}
	for name, amount := range n.room {
		if amount > 0 && strings.Contains(string(name), "/") {
			pool = append(pool, string(name))
		}
	}
	slices.Sort(pool)
	n.pool, c.nodes[n.Name] = strings.Join(pool, ","), n
}

// AddVolume adds a volume.
func (c *Cluster) AddVolume(pv *corev1.PersistentVolume) {
	if claim, affinity := pv.Spec.ClaimRef, pv.Spec.NodeAffinity; claim != nil && pv.Status.Phase != corev1.VolumeReleased && affinity != nil && affinity.Required != nil {
		c.volumes[claim.Namespace+"/"+claim.Name] = nodeaffinity.NewLazyErrorNodeSelector(affinity.Required)
	}
}

// AddPod adds a pod.
func (c *Cluster) AddPod(full *corev1.Pod) {
	if slim.HasEnded(full) {
		return
	}
	p, n := c.newPod(full), c.nodes[full.Spec.NodeName]
	switch {
	case full.Spec.NodeName == "" && IsMovable(full):
		c.pending = append(c.pending, p)
	case n == nil:
	case IsMovable(full):
		n.pods = append(n.pods, p)
		n.free.add(p.requests, -1)
	default:
		n.room.add(p.requests, -1)
		n.free.add(p.requests, -1)
	}
}

// Plan removes as many of the candidates as can go together, the emptiest first. For each of the others, it
// returns why it must stay.
func (c *Cluster) Plan(candidates []string) map[string]string {
	stay, isCandidate := map[string]string{}, map[string]int{}
	for _, name := range candidates {
		isCandidate[name], stay[name] = 1, "It has joined the cluster during the run."
	}
	// Pods go to the nodes that stay anyway, and then to the candidates that are the last to go.
	order := slices.SortedFunc(maps.Values(c.nodes), func(a, b *node) int {
		return cmp.Or(cmp.Compare(isCandidate[a.Name], isCandidate[b.Name]), cmp.Compare(len(b.pods), len(a.pods)), cmp.Compare(a.Name, b.Name))
	})
	for _, p := range c.pending {
		if to := place(p, order); to != nil {
			to.receives = p.name
		}
	}
	for _, n := range slices.Backward(order) {
		if isCandidate[n.Name] == 1 {
			if stay[n.Name] = c.remove(n, order); stay[n.Name] == "" {
				delete(stay, n.Name)
			}
		}
	}
	return stay
}

// remove moves a node's pods to the others. If it cannot, it changes nothing and says why.
func (c *Cluster) remove(n *node, all []*node) (why string) {
	if n.receives != "" {
		return "It is needed for the pod " + n.receives + ", which is pending or on a node that can go."
	}
	wasUsable, moved := n.usable, map[*pod]*node{}
	n.usable = false
	defer func() {
		n.usable = wasUsable && why != ""
		for p, to := range moved {
			if why != "" {
				to.free.add(p.requests, 1)
			} else {
				to.receives = max(to.receives, p.name)
			}
		}
	}()
	slices.SortStableFunc(n.pods, func(a, b *pod) int {
		return cmp.Or(cmp.Compare(b.requests[corev1.ResourceCPU], a.requests[corev1.ResourceCPU]), cmp.Compare(b.requests[corev1.ResourceMemory], a.requests[corev1.ResourceMemory]))
	})
	for _, p := range n.pods {
		if p.stuck != "" {
			return "It stays, since the pod " + p.name + " " + p.stuck + "."
		}
		to := place(p, all)
		if to == nil {
			return "It stays, since the pod " + p.name + " fits on no other node."
		}
		moved[p] = to
	}
	if claim := c.stranded(n, all); claim != "" {
		return "It stays, since no other node can reach the volume of the claim " + claim + "."
	}
	if wasUsable && !hasSpare(n.pool, all) {
		return "It stays as a spare, since the other nodes of its kind, if any, could not make up for the loss of one of them."
	}
	return ""
}

// stranded returns a claim whose volume a node can reach, and no usable one. No pod need be using it at present.
func (c *Cluster) stranded(n *node, all []*node) (claim string) {
	for name, volume := range c.volumes {
		if name > claim && n.reaches(volume) && !slices.ContainsFunc(all, func(other *node) bool { return other.usable && other.reaches(volume) }) {
			claim = name
		}
	}
	return claim
}

func (n *node) reaches(volume *nodeaffinity.LazyErrorNodeSelector) bool {
	matches, _ := volume.Match(n.Node) // A term that cannot be parsed matches no node.
	return matches
}

// place takes the room for a pod on the first node that it fits, and returns that node or nil.
func place(p *pod, all []*node) *node {
	for _, n := range all {
		if n.usable && p.fits(n) {
			n.free.add(p.requests, -1)
			return n
		}
	}
	return nil
}

// hasSpare reports whether a pool has a node, and as much free as its largest node holds.
func hasSpare(pool string, all []*node) bool {
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
		var free, largest int64
		for _, n := range all {
			if n.usable && n.pool == pool {
				free, largest = free+n.free[name], max(largest, n.room[name])
			}
		}
		if largest == 0 || free < largest {
			return false
		}
	}
	return true
}
