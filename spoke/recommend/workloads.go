package recommend

import (
	"context"
	"fmt"
	"slices"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/advice"
	"github.com/hubward/hubward/spoke/recommend/history"
	"github.com/hubward/hubward/spoke/recommend/oom"
	"github.com/hubward/hubward/spoke/recommend/podset"
	"github.com/hubward/hubward/spoke/recommend/recommender"
)

var workloadRecommenders = map[spokev1.RecommenderName]func(recommender.Config, recommender.Workload) spokev1.Advice{
	spokev1.RecommenderResource: recommender.Resource,
	spokev1.RecommenderReplicas: recommender.Replicas,
	spokev1.RecommenderHPA:      recommender.HPA,
}

// workloads are the targets that run pods.
type workloads struct {
	*selection

	items []item[workload]
}

type workload struct {
	*advice.Workload

	pods       *podset.Set
	autoscaler *advice.Autoscaler
}

func (c *workloads) add(ctx context.Context, obj *unstructured.Unstructured) error {
	w, err := advice.Read(ctx, c.cluster.GetClient(), obj)
	if err != nil {
		return fmt.Errorf("%s: %w", obj.GetName(), err)
	}
	fitting := []spokev1.RecommenderName{spokev1.RecommenderResource}
	if w.Scalable() {
		fitting = append(fitting, spokev1.RecommenderReplicas, spokev1.RecommenderHPA)
	}
	if t := c.newTarget(ctx, obj, fitting...); t != nil {
		for _, name := range fitting {
			t.readAdoption(obj, name)
		}
		c.items = append(c.items, item[workload]{t, workload{Workload: w, pods: podset.Of(w, c.pods.index)}})
	}
	return nil
}

func (c *workloads) batches(ctx context.Context) ([]batch, error) {
	if len(c.items) == 0 {
		return nil, nil
	}
	scaled := map[spokev1.TargetReference]*advice.Autoscaler{}
	err := listAll(ctx, c.run, "autoscalers", &autoscalingv2.HorizontalPodAutoscalerList{}, func(hpa *advice.Autoscaler) {
		hpa.ManagedFields, hpa.Status = nil, autoscalingv2.HorizontalPodAutoscalerStatus{}
		scaled[spokev1.TargetReference{Kind: hpa.Spec.ScaleTargetRef.Kind, Namespace: hpa.Namespace, Name: hpa.Spec.ScaleTargetRef.Name}] = hpa
	})
	if err != nil {
		return nil, err
	}
	for i, w := range c.items {
		if hpa := scaled[spokev1.TargetReference{Kind: w.ref.Kind, Namespace: w.ref.Namespace, Name: w.ref.Name}]; hpa != nil {
			c.items[i].facts.autoscaler = hpa
			w.readAdoption(hpa, spokev1.RecommenderHPA)
		}
	}
	return split(c.items, func(w workload) int { return w.pods.Containers() }, c.read), nil
}

func (c *workloads) read(ctx context.Context, items []item[workload]) (adviser, error) {
	var pods []history.Pods
	for _, it := range items {
		pods = append(pods, it.facts.pods)
	}
	withKills := slices.Contains(items[0].recommenders, spokev1.RecommenderResource) && c.configs[spokev1.RecommenderResource].OOMProtection()
	usage, err := c.history.Workloads(ctx, pods, withKills)
	if err == nil && withKills {
		var kills oom.Snapshot
		kills, err = c.kills.Snapshot(ctx)
		for i, it := range items {
			for _, kill := range kills.Of(it.facts.pods) {
				container := usage[i].Of(kill.Container)
				container.Kills = append(container.Kills, history.Kill{Time: kill.Time, Bytes: float64(kill.Limit)})
			}
		}
	}
	return func(i int, name spokev1.RecommenderName) spokev1.Advice {
		w := items[i].facts
		return workloadRecommenders[name](c.configs[name], recommender.Workload{Workload: w.Workload, Autoscaler: w.autoscaler, Usage: usage[i], End: c.window.End()})
	}, err
}
