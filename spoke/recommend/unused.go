package recommend

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/advice"
	"github.com/hubward/hubward/internal/savings"
	"github.com/hubward/hubward/spoke/recommend/drain"
	"github.com/hubward/hubward/spoke/recommend/history"
	"github.com/hubward/hubward/spoke/recommend/podset"
	"github.com/hubward/hubward/spoke/recommend/recommender"
)

// lastUse is what the cluster itself knows of when an object was last used.
type lastUse struct {
	time.Time

	// exact is true if it has been unused ever since. Otherwise the time is only the earliest that this can be so.
	exact bool
}

// await holds back the advice to remove an object until it has been unused for long enough. Unless the cluster
// knows better, that counts from the first of the runs in a row that found it so.
func (s *selection) await(ref spokev1.TargetReference, name spokev1.RecommenderName, a spokev1.Advice, last lastUse) spokev1.Advice {
	now, since := time.Now(), last.Time
	if !last.exact {
		since = latest(since, s.store.unusedSince(ref, name, now))
	}
	return recommender.Await(s.configs[name], a, since, now)
}

func latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }

// nodes are IdleNode's targets. Whether one can go depends on which others do, so they are one batch, and
// those that an earlier attempt has finished count too.
type nodes struct {
	*selection
	all     []node
	pending []*target
}

type node struct {
	recommender.Node

	last lastUse
}

func (c *nodes) add(ctx context.Context, obj *unstructured.Unstructured) error {
	var n corev1.Node
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, &n); err != nil {
		return err
	}
	c.all = append(c.all, node{recommender.Node{
		Ref: advice.RefOf("v1", "Node", obj), Allocatable: savings.Of(n.Status.Allocatable), Pods: c.pods.movable[n.Name], Requested: c.pods.requested[n.Name],
		ControlPlane: labels.Set(n.Labels).Has("node-role.kubernetes.io/control-plane"),
	}, lastUse{Time: n.CreationTimestamp.Time}})
	// A node that only runs Jobs may be empty at every run.
	if added := &c.all[len(c.all)-1]; added.Pods == 0 {
		added.last.Time = latest(added.last.Time, c.pods.lastEnded[n.Name])
	}
	if t := c.newTarget(ctx, obj, spokev1.RecommenderIdleNode); t != nil {
		c.pending = append(c.pending, t)
	}
	return nil
}

func (c *nodes) batches(context.Context) ([]batch, error) {
	if len(c.pending) == 0 {
		return nil, nil
	}
	return []batch{{c.pending, c.read}}, nil
}

func (c *nodes) read(ctx context.Context) (_ adviser, err error) {
	const name = spokev1.RecommenderIdleNode
	var idle []string
	config, advised := c.configs[name], map[string]spokev1.Advice{}
	for chunk := range slices.Chunk(c.all, batchSeries) {
		usage := make([]history.Node, len(chunk))
		if config.History(name) > 0 {
			var names []string
			for _, n := range chunk {
				names = append(names, n.Ref.Name)
			}
			if usage, err = c.history.Nodes(ctx, names); err != nil {
				return nil, err
			}
		}
		for i, n := range chunk {
			n.Usage = usage[i]
			if advised[n.Ref.Name] = c.await(n.Ref, name, recommender.IdleNode(config, n.Node), n.last); advised[n.Ref.Name].Action == spokev1.ActionDelete {
				idle = append(idle, n.Ref.Name)
			}
		}
	}
	for needed, why := range c.pods.drain.Plan(idle) {
		advised[needed] = recommender.Keep(advised[needed], why)
	}
	return func(i int, _ spokev1.RecommenderName) spokev1.Advice { return advised[c.pending[i].ref.Name] }, nil
}

// volumes are Volume's targets.
type volumes struct {
	*selection
	items []item[volume]
}

type volume struct {
	recommender.PersistentVolume

	last lastUse
}

func (c *volumes) add(ctx context.Context, obj *unstructured.Unstructured) error {
	var pv corev1.PersistentVolume
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, &pv); err != nil {
		return err
	}
	facts := volume{recommender.PersistentVolume{Bytes: pv.Spec.Capacity.Storage().Value(), Phase: pv.Status.Phase}, lastUse{Time: pv.CreationTimestamp.Time}}
	if changed := pv.Status.LastPhaseTransitionTime; changed != nil {
		facts.last = lastUse{changed.Time, pv.Status.Phase == corev1.VolumeAvailable || pv.Status.Phase == corev1.VolumeReleased}
	}
	if claim := pv.Spec.ClaimRef; claim != nil {
		if !c.includes(claim.Namespace) {
			return nil
		}
		facts.Claim = claim.Namespace + "/" + claim.Name
		facts.Pods = c.pods.claims[facts.Claim]
	}
	if t := c.newTarget(ctx, obj, spokev1.RecommenderVolume); t != nil {
		facts.Ref = t.ref
		c.items = append(c.items, item[volume]{t, facts})
	}
	return nil
}

func (c *volumes) batches(ctx context.Context) ([]batch, error) {
	if len(c.items) == 0 {
		return nil, nil
	}
	users, err := c.listClaimUsers(ctx)
	if err != nil {
		return nil, err
	}
	return split(c.items, func(volume) int { return 1 }, func(_ context.Context, items []item[volume]) (adviser, error) {
		return func(i int, name spokev1.RecommenderName) spokev1.Advice {
			v := items[i].facts
			v.Workload = cmp.Or(users[v.Claim], users[strings.TrimRight(v.Claim, "0123456789")])
			return c.await(v.Ref, name, recommender.Volume(v.PersistentVolume), v.last)
		}, nil
	}), nil
}

// listClaimUsers returns the workload that names each claim, by namespace/name. Such a workload may have no
// pod at any run, and yet one every night. A StatefulSet's own claims are under their name less the ordinal.
func (r *run) listClaimUsers(ctx context.Context) (map[string]string, error) {
	users := map[string]string{}
	add := func(kind string, owner metav1.ObjectMeta, template corev1.PodTemplateSpec) {
		for _, claim := range drain.Claims(&corev1.Pod{ObjectMeta: owner, Spec: template.Spec}) {
			users[claim] = kind + " " + owner.Name
		}
	}
	return users, cmp.Or(
		listAll(ctx, r, "Deployments", &appsv1.DeploymentList{}, func(d *appsv1.Deployment) { add("Deployment", d.ObjectMeta, d.Spec.Template) }),
		listAll(ctx, r, "CronJobs", &batchv1.CronJobList{}, func(j *batchv1.CronJob) { add("CronJob", j.ObjectMeta, j.Spec.JobTemplate.Spec.Template) }),
		listAll(ctx, r, "StatefulSets", &appsv1.StatefulSetList{}, func(s *appsv1.StatefulSet) {
			add("StatefulSet", s.ObjectMeta, s.Spec.Template)
			for _, claim := range s.Spec.VolumeClaimTemplates {
				users[s.Namespace+"/"+claim.Name+"-"+s.Name+"-"] = "StatefulSet " + s.Name
			}
		}),
	)
}

// services are Service's targets.
type services struct {
	*selection
	items []item[service]

	// served has the namespace/name of each Service that has endpoints.
	served sets.Set[string]

	// changed is when each Service's EndpointSlices were last written. That shows the pods which came and went between two runs.
	changed map[string]time.Time
}

type service struct {
	serviceType corev1.ServiceType
	pods        *podset.Set
	created     time.Time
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
		c.items = append(c.items, item[service]{t, service{svc.Spec.Type, podset.Selected(svc.Namespace, selector, c.pods.index), svc.CreationTimestamp.Time}})
	}
	return nil
}

func (c *services) batches(ctx context.Context) ([]batch, error) {
	if len(c.items) == 0 {
		return nil, nil
	}
	c.served = sets.New("default/kubernetes") // The API server's Service is in use, however it is routed.
	c.changed = map[string]time.Time{}
	err := listAll(ctx, c.run, "endpoint slices", &discoveryv1.EndpointSliceList{}, func(slice *discoveryv1.EndpointSlice) {
		key := slice.Namespace + "/" + slice.Labels[discoveryv1.LabelServiceName]
		if len(slice.Endpoints) > 0 {
			c.served.Insert(key)
		}
		for _, entry := range slice.ManagedFields {
			if entry.Time != nil {
				c.changed[key] = latest(c.changed[key], entry.Time.Time)
			}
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
	return func(i int, name spokev1.RecommenderName) spokev1.Advice {
		ref, s := items[i].ref, items[i].facts
		key, last := ref.Namespace+"/"+ref.Name, lastUse{Time: s.created}
		if changed, found := c.changed[key]; found && s.pods.Live() == 0 {
			last = lastUse{latest(s.created, changed), true}
		}
		return c.await(ref, name, recommender.Service(config, recommender.Frontend{
			Ref: ref, Type: s.serviceType, Pods: s.pods.Live(), HasEndpoints: c.served.Has(key), Traffic: traffic[i],
		}), last)
	}, err
}
