package seller

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kube"
	"github.com/hubward/hubward/internal/market"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/spoke/provider"
	"github.com/hubward/hubward/spoke/slim"
)

// capacity is what a cluster has free, and what it has promised.
type capacity struct {
	// nodes are those that a buyer's pod could be scheduled on, by name.
	nodes []*node

	// loans are the oldest first.
	loans []*loan

	// gpuNodes have GPUs, whether or not they take pods now.
	gpuNodes []*corev1.Node
}

type node struct {
	name, architecture string
	labels             labels.Set

	// free is allocatable less the requests of every pod, buyers' too, but no placeholder's.
	free market.Amounts
}

// loan is a live Allocation.
type loan struct {
	name, flavor string
	nodes        labels.Selector
	bought       market.Amounts

	// unused is what its pods may still take, on any of its nodes.
	unused market.Amounts

	// closed names the nodes that its selector matches, but nodes leaves out for their GPUs.
	closed []string

	// safeguarded is true if placeholders keep its room.
	safeguarded bool

	// waiting are its pods for which the scheduler has found no node.
	waiting []*corev1.Pod
}

// pool is what one Flavor could sell.
type pool struct {
	nodes         []*node
	architectures sets.Set[string]

	// free is what its nodes have, whatever the loans may still take of them.
	free market.Amounts

	// lent is what its own loans hold.
	lent market.Amounts
}

// readCapacity measures the cluster, with the Allocations that reader shows.
func readCapacity(ctx context.Context, cluster *provider.Cluster, reader client.Reader) (*capacity, error) {
	var allocations spokev1.AllocationList
	if err := reader.List(ctx, &allocations); err != nil {
		return nil, fmt.Errorf("listing the Allocations: %w", err)
	}
	nodes, pods, err := readNodesAndPods(ctx, cluster)
	if err != nil {
		return nil, err
	}
	return measure(nodes, pods, allocations.Items), nil
}

// readNodesAndPods returns the cache's own objects, which must not be modified, less the placeholders.
func readNodesAndPods(ctx context.Context, cluster *provider.Cluster) ([]*corev1.Node, []*corev1.Pod, error) {
	nodes, err := kube.Cached(ctx, cluster.GetCache(), &corev1.Node{})
	if err != nil {
		return nil, nil, err
	}
	pods, err := kube.Cached(ctx, cluster.GetCache(), &corev1.Pod{})
	return nodes, slices.DeleteFunc(pods, func(pod *corev1.Pod) bool { return isPlaceholder(pod, cluster.Namespace) }), err
}

// measure takes slimmed Nodes and Pods.
func measure(nodes []*corev1.Node, pods []*corev1.Pod, allocations []spokev1.Allocation) *capacity {
	c := &capacity{}
	byName, byNamespace := map[string]*node{}, map[string]*loan{}
	for _, n := range nodes {
		if isGPUNode(n) {
			c.gpuNodes = append(c.gpuNodes, n)
		}
		if slim.TakesPods(n) && len(n.Spec.Taints) == 0 {
			architecture := cmp.Or(n.Status.NodeInfo.Architecture, n.Labels[corev1.LabelArchStable])
			byName[n.Name] = &node{name: n.Name, architecture: architecture, labels: n.Labels, free: market.AmountsOf(n.Status.Allocatable)}
			c.nodes = append(c.nodes, byName[n.Name])
		}
	}
	slices.SortFunc(c.nodes, func(a, b *node) int { return cmp.Compare(a.name, b.name) })

	slices.SortFunc(c.gpuNodes, func(a, b *corev1.Node) int { return cmp.Compare(a.Name, b.Name) })

	slices.SortFunc(allocations, func(a, b spokev1.Allocation) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	for i := range allocations {
		if a := &allocations[i]; a.Status.Phase.IsLive() {
			l := c.loanOf(a)
			byNamespace[names.BoughtNamespace(a.Name)] = l
			c.loans = append(c.loans, l)
		}
	}

	for _, pod := range pods {
		l := byNamespace[pod.Namespace]
		if l != nil && slim.IsUnschedulable(pod) && pod.DeletionTimestamp == nil {
			l.waiting = append(l.waiting, pod)
		}
		if pod.Spec.NodeName == "" || slim.HasEnded(pod) {
			continue
		}
		if n := byName[pod.Spec.NodeName]; n != nil {
			slim.Take(n.free, pod)
			// A pod on a node that is lost will need its room again.
			if l != nil {
				slim.Take(l.unused, pod)
			}
		}
	}
	for _, n := range c.nodes {
		// What is left on a node that takes no more pods is of use to nobody.
		if pods, counted := n.free[market.Pods]; counted && pods == 0 {
			for name := range n.free {
				n.free[name] = 0
			}
		}
	}
	return c
}

// node returns nil for one that takes no buyer's pod.
func (c *capacity) node(name string) *node {
	if i, found := slices.BinarySearchFunc(c.nodes, name, func(n *node, name string) int { return cmp.Compare(n.name, name) }); found {
		return c.nodes[i]
	}
	return nil
}

func (c *capacity) loanOf(a *spokev1.Allocation) *loan {
	selector, err := labels.Parse(a.Status.NodeSelector)
	if err != nil {
		selector = labels.Everything()
	}
	l := &loan{
		name: a.Name, flavor: a.Spec.Flavor, nodes: selector, safeguarded: a.Status.Safeguarded,
		bought: market.AmountsOf(a.Status.Resources), unused: market.AmountsOf(a.Status.Resources),
	}
	if l.safeguarded {
		closed := c.closedNodes(selector, a.Status.GPUs)
		for _, n := range closed {
			l.closed = append(l.closed, n.Name)
		}
		l.nodes = c.without(selector, closed)
	}
	return l
}

// pool takes a Flavor's name and its node selector. The scheduler may put a
// loan's pods on any of the loan's nodes, so each loan counts as far as it could
// land on these. That is why Flavors which share nodes never sell them twice.
func (c *capacity) pool(flavor string, selector labels.Selector) pool {
	s := pool{architectures: sets.New[string](), free: market.Amounts{}, lent: market.Amounts{}}
	for _, n := range c.nodes {
		if selector.Matches(n.labels) {
			s.nodes = append(s.nodes, n)
			s.architectures.Insert(n.architecture)
			market.Add(s.free, n.free)
		}
	}
	shared := map[string]market.Amounts{}
	for _, l := range c.loans {
		if l.flavor == flavor {
			market.Add(s.lent, l.bought)
		}
		key := l.nodes.String()
		if shared[key] == nil {
			shared[key] = market.Amounts{}
			for _, n := range s.nodes {
				if l.nodes.Matches(n.labels) {
					market.Add(shared[key], n.free)
				}
			}
		}
		for name, unused := range l.unused {
			if taken := min(unused, shared[key][name]); taken > 0 {
				shared[key][name] -= taken
				s.free[name] = max(0, s.free[name]-taken)
			}
		}
	}
	return s
}

// within returns amount, or less if that is all that a Flavor's limit leaves. Of a GPU or
// the like that the limit does not name, that is nothing.
func (s pool) within(limit market.Amounts, name string, amount int64) int64 {
	if bound, limited := limit[name]; limited {
		return max(0, min(amount, bound-s.lent[name]))
	} else if !isUsual(name) {
		return 0
	}
	return amount
}

// emptiest returns what is free on the node with the most CPU to spare.
func (s pool) emptiest() market.Amounts {
	return slices.MaxFunc(s.nodes, func(a, b *node) int {
		return cmp.Or(cmp.Compare(a.free[market.CPU], b.free[market.CPU]), cmp.Compare(a.free[market.Memory], b.free[market.Memory]))
	}).free
}
