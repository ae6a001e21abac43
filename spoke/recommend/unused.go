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

func one[T any](T) int { return 1 }

// nodes are IdleNode's targets.
type nodes struct {
	*selection
	items []item[recommender.Node]
}

func (c *nodes) add(ctx context.Context, obj *unstructured.Unstructured) error {
	var node corev1.Node
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, &node); err != nil {
		return err
	}
	if t := c.newTarget(ctx, obj, spokev1.RecommenderIdleNode); t != nil {
		c.items = append(c.items, item[recommender.Node]{t, recommender.Node{
			Ref: t.ref, Allocatable: savings.Of(node.Status.Allocatable), Pods: c.pods.movable[node.Name], Requested: c.pods.requested[node.Name],
			ControlPlane: labels.Set(node.Labels).Has("node-role.kubernetes.io/control-plane"),
		}})
	}
	return nil
}

func (c *nodes) batches(context.Context) ([]batch, error) { return split(c.items, one, c.read), nil }

func (c *nodes) read(ctx context.Context, items []item[recommender.Node]) (_ adviser, err error) {
	config, usage := c.configs[spokev1.RecommenderIdleNode], make([]history.Node, len(items))
	if config.History(spokev1.RecommenderIdleNode) > 0 {
		var names []string
		for _, it := range items {
			names = append(names, it.ref.Name)
		}
		usage, err = c.history.Nodes(ctx, names)
	}
	return func(i int, _ spokev1.RecommenderName) spokev1.Advice {
		node := items[i].facts
		node.Usage = usage[i]
		return recommender.IdleNode(config, node)
	}, err
}

// volumes are Volume's targets.
type volumes struct {
	*selection
	items []item[recommender.PersistentVolume]
}

func (c *volumes) add(ctx context.Context, obj *unstructured.Unstructured) error {
	var pv corev1.PersistentVolume
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, &pv); err != nil {
		return err
	}
	facts := recommender.PersistentVolume{Bytes: pv.Spec.Capacity.Storage().Value(), Phase: pv.Status.Phase}
	if claim := pv.Spec.ClaimRef; claim != nil {
		if !c.includes(claim.Namespace) {
			return nil
		}
		facts.Claim = claim.Namespace + "/" + claim.Name
		facts.Pods = c.pods.claims[facts.Claim]
	}
	if t := c.newTarget(ctx, obj, spokev1.RecommenderVolume); t != nil {
		facts.Ref = t.ref
		c.items = append(c.items, item[recommender.PersistentVolume]{t, facts})
	}
	return nil
}

func (c *volumes) batches(context.Context) ([]batch, error) {
	return split(c.items, one, func(_ context.Context, items []item[recommender.PersistentVolume]) (adviser, error) {
		return func(i int, _ spokev1.RecommenderName) spokev1.Advice { return recommender.Volume(items[i].facts) }, nil
	}), nil
}

// services are Service's targets.
type services struct {
	*selection
	items []item[service]

	// served has the namespace/name of each Service that has endpoints.
	served sets.Set[string]
}

type service struct {
	serviceType corev1.ServiceType
	pods        *podset.Set
}

func (c *services) add(ctx context.Context, obj *unstructured.Unstructured) error {
	var svc corev1.Service
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, &svc); err != nil {
		return err
	}
	if t := c.newTarget(ctx, obj, spokev1.RecommenderService); t != nil {
		selector := labels.Nothing()
		if len(svc.Spec.Selector) > 0 {
			selector = labels.SelectorFromSet(svc.Spec.Selector)
		}
		c.items = append(c.items, item[service]{t, service{svc.Spec.Type, podset.Selected(svc.Namespace, selector, c.pods.index)}})
	}
	return nil
}

func (c *services) batches(ctx context.Context) ([]batch, error) {
	if len(c.items) == 0 {
		return nil, nil
	}
	c.served = sets.New("default/kubernetes") // The API server's Service is in use, however it is routed.
	err := listAll(ctx, c.run, "endpoint slices", &discoveryv1.EndpointSliceList{}, func(slice *discoveryv1.EndpointSlice) {
		if len(slice.Endpoints) > 0 {
			c.served.Insert(slice.Namespace + "/" + slice.Labels[discoveryv1.LabelServiceName])
		}
	})
	if err != nil {
		return nil, err
	}
	return split(c.items, func(s service) int { return s.pods.Live() }, c.read), nil
}

func (c *services) read(ctx context.Context, items []item[service]) (_ adviser, err error) {
	config, traffic := c.configs[spokev1.RecommenderService], make([]history.Traffic, len(items))
	if config.History(spokev1.RecommenderService) > 0 {
		var pods []history.Pods
		for _, it := range items {
			pods = append(pods, it.facts.pods)
		}
		traffic, err = c.history.Traffic(ctx, pods)
	}
	return func(i int, _ spokev1.RecommenderName) spokev1.Advice {
		ref, s := items[i].ref, items[i].facts
		return recommender.Service(config, recommender.Frontend{
			Ref: ref, Type: s.serviceType, Pods: s.pods.Live(), HasEndpoints: c.served.Has(ref.Namespace + "/" + ref.Name), Traffic: traffic[i],
		})
	}, err
}
