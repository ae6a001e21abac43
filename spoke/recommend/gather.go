package recommend

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/component-helpers/resource"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/advice"
	"github.com/hubward/hubward/internal/savings"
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

	var all []batch
	for _, c := range []collector{nodes, volumes, services, workloads} {
		batches, err := c.batches(ctx)
		r.fail(err)
		all = append(all, batches...)
	}
	r.targets.Store(r.done.Load() + s.pending)
	return all, nil
}

// livePods is what a run keeps of the cluster's pods.
type livePods struct {
	index *podset.Index

	// movable counts, by node, the pods that would have to move if the node were removed.
	movable   map[string]int
	requested map[string]savings.Amounts

	// claims counts the pods that use each PersistentVolumeClaim, by namespace/name.
	claims map[string]int
}

func (r *run) listPods(ctx context.Context) (*livePods, error) {
	pods := &livePods{index: podset.NewIndex(), movable: map[string]int{}, requested: map[string]savings.Amounts{}, claims: map[string]int{}}
	return pods, listAll(ctx, r, "pods", &corev1.PodList{}, func(pod *corev1.Pod) {
		pods.index.Add(pod.Namespace, pod.Name, pod.Labels)
		for _, volume := range pod.Spec.Volumes {
			if claim := volume.PersistentVolumeClaim; claim != nil {
				pods.claims[pod.Namespace+"/"+claim.ClaimName]++
			} else if volume.Ephemeral != nil {
				pods.claims[pod.Namespace+"/"+pod.Name+"-"+volume.Name]++
			}
		}
		if slim.HasEnded(pod) {
			return
		}
		node := pod.Spec.NodeName
		pods.requested[node] = pods.requested[node].Plus(savings.Of(resource.PodRequests(pod, resource.PodResourcesOptions{})))
		if owner := metav1.GetControllerOf(pod); (owner == nil || owner.Kind != "DaemonSet") && pod.Annotations[corev1.MirrorPodAnnotationKey] == "" {
			pods.movable[node]++
		}
	})
}
