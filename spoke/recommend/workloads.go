package recommend

import (
	"context"
	"slices"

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

	// around is read when the first workload is added.
	around    *surroundings
	aroundErr error
}

type workload struct {
	recommender.Workload

	pods *podset.Set
}

func (c *workloads) add(ctx context.Context, obj *unstructured.Unstructured) error {
	if c.around == nil {
		c.around, c.aroundErr = c.listSurroundings(ctx)
	}
	if c.aroundErr != nil {
		return nil //nolint:nilerr // batches reports it, since it is no fault of the selector.
	}
	ref := advice.RefOf(obj.GetAPIVersion(), obj.GetKind(), obj)
	if rollouts := c.around.rolloutsOf(ref); len(rollouts) > 0 {
		c.explain(ctx, ref, obj.GetLabels(), "The Rollout "+rollouts[0]+" runs its pod template, and gets the advice if a rule selects Rollouts.")
		return nil
	}
	live, err := advice.NewLive(ctx, c.cluster.GetClient(), obj)
	if err != nil {
		return err
	}
	fitting := []spokev1.RecommenderName{spokev1.RecommenderResource}
	if live.Scalable() {
		fitting = append(fitting, spokev1.RecommenderReplicas, spokev1.RecommenderHPA)
	}
	t := c.newTarget(ctx, obj, fitting...)
	if t == nil {
		return nil
	}
	w := c.around.describe(live.Workload)
	w.LargestNode, w.End = c.pods.largestNode, c.window.End()
	for _, name := range advice.Adoptable {
		t.setAdoption(name, live.Record(name))
	}
	t.setAdoption(spokev1.RecommenderHPA, advice.RecordOf(obj, spokev1.RecommenderHPA))
	c.noteBundle(ctx, t, live.Ref, obj)
	c.noteBundle(ctx, t, live.TemplateRef, live.Template)
	if hpa := w.Autoscaler; hpa != nil {
		t.setAdoption(spokev1.RecommenderHPA, advice.RecordOf(hpa, spokev1.RecommenderHPA))
		c.noteBundle(ctx, t, advice.RefOf("autoscaling/v2", "HorizontalPodAutoscaler", hpa), hpa)
	}
	c.items = append(c.items, item[workload]{t, workload{w, podset.Of(live.Workload, c.pods.index)}})
	return nil
}

func (c *workloads) batches(context.Context) ([]batch, error) {
	return split(c.items, func(w workload) int { return w.pods.Containers() }, c.read), c.aroundErr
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
		w := items[i].facts.Workload
		w.Usage = usage[i]
		return items[i].withBundle(name, workloadRecommenders[name](c.configs[name], w))
	}, err
}
