package recommend

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/savings"
	"github.com/hubward/hubward/spoke/recommend/history"
	"github.com/hubward/hubward/spoke/recommend/podset"
	"github.com/hubward/hubward/spoke/recommend/recommender"
)

// item is a target with what its recommender takes.
type item[T any] struct {
	*target

	facts T
}

func one[T any](T) int { return 1 }

// simpleBatch is for targets with one recommender. read may add to the facts.
func simpleBatch[T any](items []item[T], read func(context.Context, []T) error, advise func(T) spokev1.Advice) batch {
	var (
		b     batch
		facts []T
	)
	for _, it := range items {
		b.targets, facts = append(b.targets, it.target), append(facts, it.facts)
	}
	b.read = func(ctx context.Context) error { return read(ctx, facts) }
	b.advise = func(i int, _ spokev1.RecommenderName) spokev1.Advice { return advise(facts[i]) }
	return b
}

// nodes are IdleNode's targets.
type nodes struct {
	*selection

	pods  *livePods
	items []item[recommender.Node]
}

func (f *nodes) add(_ context.Context, obj *unstructured.Unstructured) error {
	var node corev1.Node
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, &node); err != nil {
		return err
	}
	if t := f.newTarget(obj, spokev1.RecommenderIdleNode); t != nil {
		f.items = append(f.items, item[recommender.Node]{t, recommender.Node{
			Ref: t.ref, Allocatable: savings.Of(node.Status.Allocatable), Pods: f.pods.movable[node.Name], Requested: f.pods.requested[node.Name],
			ControlPlane: labels.Set(node.Labels).Has("node-role.kubernetes.io/control-plane"),
		}})
	}
	return nil
}

func (f *nodes) batches(context.Context) ([]func() batch, int, error) {
	config := f.configs[spokev1.RecommenderIdleNode]
	read := func(ctx context.Context, nodes []recommender.Node) error {
		if config.History(spokev1.RecommenderIdleNode) == 0 {
			return nil
		}
		var names []string
		for _, node := range nodes {
			names = append(names, node.Ref.Name)
		}
		usage, err := f.history.Nodes(ctx, names)
		for i := range usage {
			nodes[i].Usage = usage[i]
		}
		return err
	}
	return batches(f.items, one, func(items []item[recommender.Node]) batch {
		return simpleBatch(items, read, func(n recommender.Node) spokev1.Advice { return recommender.IdleNode(config, n) })
	}), len(f.items), nil
}

// volumes are Volume's targets.
type volumes struct {
	*selection

	pods  *livePods
	items []item[recommender.PersistentVolume]
}

func (f *volumes) add(_ context.Context, obj *unstructured.Unstructured) error {
	var pv corev1.PersistentVolume
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, &pv); err != nil {
		return err
	}
	facts := recommender.PersistentVolume{Bytes: pv.Spec.Capacity.Storage().Value(), Phase: pv.Status.Phase}
	if claim := pv.Spec.ClaimRef; claim != nil {
		if !f.includes(claim.Namespace) {
			return nil
		}
		facts.Claim = claim.Namespace + "/" + claim.Name
		facts.Pods = f.pods.claims[facts.Claim]
	}
	if t := f.newTarget(obj, spokev1.RecommenderVolume); t != nil {
		facts.Ref = t.ref
		f.items = append(f.items, item[recommender.PersistentVolume]{t, facts})
	}
	return nil
}

func (f *volumes) batches(context.Context) ([]func() batch, int, error) {
	return batches(f.items, one, func(items []item[recommender.PersistentVolume]) batch {
		return simpleBatch(items, func(context.Context, []recommender.PersistentVolume) error { return nil }, recommender.Volume)
	}), len(f.items), nil
}

// services are Service's targets.
type services struct {
	*selection

	pods  *livePods
	items []item[service]
}

type service struct {
	recommender.Frontend

	pods *podset.Set
}

func (f *services) add(_ context.Context, obj *unstructured.Unstructured) error {
	var svc corev1.Service
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, &svc); err != nil {
		return err
	}
	if t := f.newTarget(obj, spokev1.RecommenderService); t != nil {
		selector := labels.Nothing()
		if len(svc.Spec.Selector) > 0 {
			selector = labels.SelectorFromSet(svc.Spec.Selector)
		}
		pods := podset.Selected(svc.Namespace, selector, f.pods.index)
		f.items = append(f.items, item[service]{t, service{recommender.Frontend{Ref: t.ref, Type: svc.Spec.Type, Pods: pods.Live()}, pods}})
	}
	return nil
}

func (f *services) batches(ctx context.Context) ([]func() batch, int, error) {
	if len(f.items) == 0 {
		return nil, 0, nil
	}
	served := sets.New("default/kubernetes") // The API server's own, however it is routed.
	err := listAll(ctx, f.run, "endpoint slices", &discoveryv1.EndpointSliceList{}, func(slice *discoveryv1.EndpointSlice) {
		if len(slice.Endpoints) > 0 {
			served.Insert(slice.Namespace + "/" + slice.Labels[discoveryv1.LabelServiceName])
		}
	})
	if err != nil {
		return nil, len(f.items), err
	}
	config := f.configs[spokev1.RecommenderService]
	return batches(f.items, func(it item[service]) int { return it.facts.Pods }, func(items []item[service]) batch {
		return simpleBatch(items, f.readTraffic, func(s service) spokev1.Advice {
			s.HasEndpoints = served.Has(s.Ref.Namespace + "/" + s.Ref.Name)
			return recommender.Service(config, s.Frontend)
		})
	}), len(f.items), nil
}

func (f *services) readTraffic(ctx context.Context, services []service) error {
	if f.configs[spokev1.RecommenderService].History(spokev1.RecommenderService) == 0 {
		return nil
	}
	var pods []history.Pods
	for _, s := range services {
		pods = append(pods, s.pods)
	}
	traffic, err := f.history.Traffic(ctx, pods)
	for i := range traffic {
		services[i].Traffic = traffic[i]
	}
	return err
}
