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

	pods  *livePods
	items []workload
}

type workload struct {
	*target
	*advice.Workload

	pods       *podset.Set
	autoscaler *advice.Autoscaler
}

func (f *workloads) add(ctx context.Context, obj *unstructured.Unstructured) error {
	w, err := advice.Read(ctx, f.cluster.GetClient(), obj)
	if err != nil {
		return fmt.Errorf("%s: %w", obj.GetName(), err)
	}
	fitting := []spokev1.RecommenderName{spokev1.RecommenderResource}
	if w.Scalable() {
		fitting = append(fitting, spokev1.RecommenderReplicas, spokev1.RecommenderHPA)
	}
	if t := f.newTarget(obj, fitting...); t != nil {
		for _, name := range fitting {
			t.noteAdoption(obj, name)
		}
		f.items = append(f.items, workload{target: t, Workload: w, pods: podset.Of(w, f.pods.index)})
	}
	return nil
}

func (f *workloads) batches(ctx context.Context) ([]func() batch, int, error) {
	if len(f.items) == 0 {
		return nil, 0, nil
	}
	scaled := map[spokev1.TargetReference]*advice.Autoscaler{}
	err := listAll(ctx, f.run, "autoscalers", &autoscalingv2.HorizontalPodAutoscalerList{}, func(hpa *advice.Autoscaler) {
		hpa.ManagedFields, hpa.Status = nil, autoscalingv2.HorizontalPodAutoscalerStatus{}
		scaled[spokev1.TargetReference{Kind: hpa.Spec.ScaleTargetRef.Kind, Namespace: hpa.Namespace, Name: hpa.Spec.ScaleTargetRef.Name}] = hpa
	})
	if err != nil {
		return nil, len(f.items), err
	}
	for i, w := range f.items {
		if hpa := scaled[spokev1.TargetReference{Kind: w.ref.Kind, Namespace: w.ref.Namespace, Name: w.ref.Name}]; hpa != nil {
			f.items[i].autoscaler = hpa
			w.noteAdoption(hpa, spokev1.RecommenderHPA)
		}
	}
	return batches(f.items, func(w workload) int { return w.pods.Containers() }, f.batch), len(f.items), nil
}

func (f *workloads) batch(items []workload) batch {
	var (
		b     batch
		pods  []history.Pods
		usage []history.Workload
	)
	for _, w := range items {
		b.targets, pods = append(b.targets, w.target), append(pods, w.pods)
	}
	b.read = func(ctx context.Context) (err error) {
		withKills := slices.Contains(items[0].recommenders, spokev1.RecommenderResource) && f.configs[spokev1.RecommenderResource].OOMProtection()
		if usage, err = f.history.Workloads(ctx, pods, withKills); err != nil || !withKills {
			return err
		}
		kills, err := f.kills.Snapshot(ctx)
		for i, w := range items {
			for _, kill := range kills.Of(w.pods) {
				container := usage[i].Of(kill.Container)
				container.Kills = append(container.Kills, history.Kill{Time: kill.Time, Bytes: float64(kill.Limit)})
			}
		}
		return err
	}
	b.advise = func(i int, name spokev1.RecommenderName) spokev1.Advice {
		return workloadRecommenders[name](f.configs[name], recommender.Workload{
			Workload: items[i].Workload, Autoscaler: items[i].autoscaler, Usage: usage[i], End: f.window.End(),
		})
	}
	return b
}
