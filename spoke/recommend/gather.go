package recommend

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/component-helpers/resource"

	"github.com/hubward/hubward/internal/advice"
	"github.com/hubward/hubward/internal/savings"
	"github.com/hubward/hubward/spoke/recommend/podset"
	"github.com/hubward/hubward/spoke/slim"
)

// family collects the targets that the same recommenders advise on.
type family interface {
	add(context.Context, *unstructured.Unstructured) error

	// batches returns the work, and the number of targets in it.
	batches(context.Context) ([]func() batch, int, error)
}

// gather lists the rule's targets. A selector's error fails the run, but
// leaves the others' targets their advice.
func (r *run) gather(ctx context.Context) ([]func() batch, error) {
	s, err := r.newSelection(ctx)
	if err != nil {
		return nil, err
	}
	pods, err := r.listPods(ctx)
	if err != nil {
		return nil, err
	}
	workloads, nodes, volumes, services := &workloads{selection: s, pods: pods}, &nodes{selection: s, pods: pods}, &volumes{selection: s, pods: pods}, &services{selection: s, pods: pods}
	for i, selector := range r.rule.Spec.ResourceSelectors {
		var f family = workloads
		if !advice.IsWorkload(selector) {
			f = map[string]family{"Node": nodes, "PersistentVolume": volumes, "Service": services}[selector.Kind]
		}
		if err := s.each(ctx, i, func(obj *unstructured.Unstructured) error { return f.add(ctx, obj) }); err != nil {
			r.fail(err)
		}
	}

	var all []func() batch
	targets := r.done.Load()
	for _, f := range []family{nodes, volumes, services, workloads} {
		work, n, err := f.batches(ctx)
		if err != nil {
			r.fail(err)
		}
		all, targets = slices.Concat(all, work), targets+int32(n)
	}
	r.targets.Store(targets)
	return all, nil
}

// livePods is what a run keeps of the cluster's pods.
type livePods struct {
	index *podset.Index

	// movable counts, by node, those that would have to run elsewhere.
	movable   map[string]int
	requested map[string]savings.Amounts

	// claims counts those that name each namespace/claim.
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
