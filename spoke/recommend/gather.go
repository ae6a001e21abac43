package recommend

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/component-helpers/resource"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/advice"
	"github.com/hubward/hubward/internal/savings"
	"github.com/hubward/hubward/spoke/recommend/drain"
	"github.com/hubward/hubward/spoke/recommend/podset"
	"github.com/hubward/hubward/spoke/slim"
)

// collector collects the targets that the same recommenders advise on.
type collector interface {
	add(context.Context, *unstructured.Unstructured) error
	batches(context.Context) ([]batch, error)
}

// item is a target with the facts that its recommenders need.
type item[T any] struct {
	*target
	facts T
}

// batch is targets whose history is read together.
type batch struct {
	targets []*target
	read    func(context.Context) (adviser, error)
}

// adviser holds a batch's history, and returns the advice for its i-th target.
type adviser func(i int, name spokev1.RecommenderName) spokev1.Advice

// batchSeries is how many time series share a query. A week of them fits in one response.
const batchSeries = 36

// split groups items into batches of at most batchSeries series, or of one larger item.
func split[T any](items []item[T], series func(T) int, read func(context.Context, []item[T]) (adviser, error)) (all []batch) {
	for len(items) > 0 {
		var targets []*target
		size := 0
		for _, it := range items {
			if size += max(1, series(it.facts)); size > batchSeries && targets != nil {
				break
			}
			targets = append(targets, it.target)
		}
		chunk := items[:len(targets)]
		all = append(all, batch{targets, func(ctx context.Context) (adviser, error) { return read(ctx, chunk) }})
		items = items[len(targets):]
	}
	return all
}

// gather lists the rule's targets, in batches. An error in one selector fails the run, but the other
// selectors' targets still get their advice.
func (r *run) gather(ctx context.Context) ([]batch, error) {
	s, err := r.newSelection(ctx)
	if err != nil {
		return nil, err
	}
	if s.pods, err = r.listPods(ctx); err != nil {
		return nil, err
	}
	workloads, nodes, volumes, services := &workloads{selection: s}, &nodes{selection: s}, &volumes{selection: s}, &services{selection: s}
	for i, selector := range r.rule.Spec.ResourceSelectors {
		var c collector = workloads
		if !advice.IsWorkload(selector) {
			c = map[string]collector{"Node": nodes, "PersistentVolume": volumes, "Service": services}[selector.Kind]
		}
		r.fail(s.each(ctx, i, c))
	}

	all := s.explained
	for _, c := range []collector{nodes, volumes, services, workloads} {
		batches, err := c.batches(ctx)
		r.fail(err)
		all = append(all, batches...)
	}
	r.targets.Store(r.done.Load() + s.pending)
	return all, nil
}

// livePods is what a run keeps of the cluster's pods and nodes.
type livePods struct {
	index *podset.Index

	// movable counts, by node, the pods that would have to move if the node were removed.
	movable   map[string]int
	requested map[string]savings.Amounts

	// lastEnded is when the newest of a node's ended pods was created.
	lastEnded map[string]time.Time

	// largestNode is the most of each resource that any node can allocate.
	largestNode corev1.ResourceList

	// drain stays empty unless the rule has IdleNode.
	drain *drain.Cluster

	// claims counts the pods that use each PersistentVolumeClaim, by namespace/name.
	claims map[string]int
}

func (r *run) listPods(ctx context.Context) (*livePods, error) {
	pods := &livePods{
		index: podset.NewIndex(), movable: map[string]int{}, requested: map[string]savings.Amounts{}, lastEnded: map[string]time.Time{},
		largestNode: corev1.ResourceList{}, drain: drain.New(), claims: map[string]int{},
	}
	_, drains := r.configs[spokev1.RecommenderIdleNode]
	pods.index.Nodes = sets.New[string]()
	err := listAll(ctx, r, "nodes", &corev1.NodeList{}, func(node *corev1.Node) {
		if pods.addNode(node); drains {
			pods.drain.AddNode(node)
		}
	})
	if err == nil && drains {
		err = listAll(ctx, r, "volumes", &corev1.PersistentVolumeList{}, pods.drain.AddVolume)
	}
	if err != nil {
		return nil, err
	}
	err = listAll(ctx, r, "pods", &corev1.PodList{}, func(pod *corev1.Pod) {
		if pods.addPod(pod); drains {
			pods.drain.AddPod(pod)
		}
	})
	// After the list, so that a pod which is deleted meanwhile is in one of the two.
	pods.index.Departed = r.kills.Departed()
	return pods, err
}

func (l *livePods) addNode(node *corev1.Node) {
	l.index.Nodes.Insert(node.Name)
	for _, name := range advice.Sized {
		if q := node.Status.Allocatable[name]; q.Cmp(l.largestNode[name]) > 0 {
			l.largestNode[name] = q
		}
	}
}

func (l *livePods) addPod(pod *corev1.Pod) {
	l.index.Add(pod.Namespace, pod.Name, pod.Labels)
	for _, claim := range drain.Claims(pod) {
		l.claims[claim]++
	}
	node := pod.Spec.NodeName
	if slim.HasEnded(pod) {
		l.lastEnded[node] = latest(l.lastEnded[node], pod.CreationTimestamp.Time)
		return
	}
	l.requested[node] = l.requested[node].Plus(savings.Of(resource.PodRequests(pod, resource.PodResourcesOptions{})))
	if drain.IsMovable(pod) {
		l.movable[node]++
	}
}
