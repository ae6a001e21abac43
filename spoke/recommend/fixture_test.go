package recommend

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fluxcd/pkg/runtime/conditions"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/yaml"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/spoke/provider"
	"github.com/hubward/hubward/spoke/recommend/history"
	"github.com/hubward/hubward/spoke/recommend/oom"
	"github.com/hubward/hubward/spoke/recommend/podset"
	"github.com/hubward/hubward/spoke/recommend/sizing"
)

// fixture is a runner with a fake API server and a fake history, on synctest's clock.
type fixture struct {
	*WithT
	*runner

	ctx    context.Context
	client client.Client
	usage  *fakeUsage

	// refuse, if set, returns the API server's error for a list or a write.
	refuse func(verb string, obj runtime.Object) error
}

// withFixture runs a test on a cluster that has these objects, and the rule "rule" with this spec.
func withFixture(t *testing.T, spec string, objects []string, test func(*fixture)) {
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{WithT: NewWithT(t), ctx: t.Context(), usage: &fakeUsage{length: 7 * 24 * time.Hour}}
		kinds := runtime.NewScheme()
		f.Expect(scheme.AddToScheme(kinds)).To(Succeed())
		f.Expect(spokev1.AddToScheme(kinds)).To(Succeed())
		f.refuse = func(string, runtime.Object) error { return nil }
		f.client = fake.NewClientBuilder().WithScheme(kinds).WithReturnManagedFields().WithStatusSubresource(&spokev1.RecommendationRule{}).
			WithIndex(&appsv1.Deployment{}, "metadata.name", func(obj client.Object) []string { return []string{obj.GetName()} }).
			WithInterceptorFuncs(interceptor.Funcs{
				List: func(ctx context.Context, c client.WithWatch, list client.ObjectList, opts ...client.ListOption) error {
					if err := f.refuse("list", list); err != nil {
						return err
					}
					return c.List(ctx, list, opts...)
				},
				Create: func(ctx context.Context, c client.WithWatch, obj client.Object, opts ...client.CreateOption) error {
					if err := f.refuse("create", obj); err != nil {
						return err
					}
					obj.SetUID(types.UID(obj.GetObjectKind().GroupVersionKind().Kind + client.ObjectKeyFromObject(obj).String()))
					return c.Create(ctx, obj, opts...)
				},
			}).Build()

		cl := &provider.Cluster{Cluster: fakeCluster{client: f.client}, Namespace: "hubward-spoke"}
		cl.Settings.Prometheus.Address = "http://prometheus.invalid"
		f.runner = &runner{
			cluster: cl, kills: fakeKills{},
			background:  &backgroundErrors{rules: f.client, adoption: map[string]error{}, requeue: func(string) {}},
			openHistory: func(context.Context, *provider.Cluster, history.Window) usageReader { return f.usage },
		}
		f.create(`{apiVersion: spoke.hubward.dev/v1alpha1, kind: RecommendationRule, metadata: {name: rule, generation: 1}, spec: {` + spec + `}}`)
		f.create(objects...)
		test(f)
	})
}

func (f *fixture) parse(manifest string) *unstructured.Unstructured {
	f.THelper()
	obj := &unstructured.Unstructured{}
	f.Expect(yaml.Unmarshal([]byte(manifest), obj)).To(Succeed())
	return obj
}

func (f *fixture) create(manifests ...string) {
	f.THelper()
	for _, manifest := range manifests {
		f.Expect(f.client.Create(f.ctx, f.parse(manifest))).To(Succeed())
	}
}

func (f *fixture) run() (time.Duration, error) { return f.reconcile(f.ctx, "rule") }

func (f *fixture) mustRun() {
	f.THelper()
	f.Expect(f.run()).Error().NotTo(HaveOccurred())
}

func (f *fixture) rule() *spokev1.RecommendationRule {
	f.THelper()
	rule := &spokev1.RecommendationRule{}
	f.Expect(f.client.Get(f.ctx, client.ObjectKey{Name: "rule"}, rule)).To(Succeed())
	return rule
}

func (f *fixture) editRule(edit func(*spokev1.RecommendationRule)) {
	f.THelper()
	rule := f.rule()
	edit(rule)
	f.Expect(f.client.Update(f.ctx, rule)).To(Succeed())
}

func (f *fixture) requestRun(request string) {
	f.editRule(func(rule *spokev1.RecommendationRule) {
		rule.Annotations = map[string]string{spokev1.RunRequestAnnotation: request}
	})
}

// state returns the rule's true condition and its reason, such as "Ready RunComplete".
func (f *fixture) state() string {
	rule := f.rule()
	for _, condition := range []string{"Stalled", "Reconciling", "Ready"} {
		if conditions.IsTrue(rule, condition) {
			return condition + " " + conditions.GetReason(rule, condition)
		}
	}
	return ""
}

// recommendations returns all Recommendations, by the name of their target.
func (f *fixture) recommendations() map[string]*spokev1.Recommendation {
	f.THelper()
	var list spokev1.RecommendationList
	f.Expect(f.client.List(f.ctx, &list)).To(Succeed())
	byTarget := map[string]*spokev1.Recommendation{}
	for _, rec := range list.Items {
		byTarget[rec.Spec.TargetRef.Name] = &rec
	}
	return byTarget
}

// deployment has two replicas, which request a core and a GiB each.
func deployment(namespace, name string) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {namespace: %s, name: %s, labels: {app: %[2]s}},
spec: {replicas: 2, template: {spec: {containers: [{name: app, resources: {requests: {cpu: 1, memory: 1Gi}}}]}}}}`, namespace, name)
}

type fakeCluster struct {
	cluster.Cluster
	client client.Client
}

func (c fakeCluster) GetClient() client.Client    { return c.client }
func (c fakeCluster) GetAPIReader() client.Reader { return c.client }

type fakeKills oom.Snapshot

func (k fakeKills) Snapshot(context.Context) (oom.Snapshot, error) { return oom.Snapshot(k), nil }
func (fakeKills) Crashes(*podset.Set) []oom.Crash                  { return nil }
func (fakeKills) Departed() podset.Departed                        { return podset.Departed{} }
func (fakeKills) Version() uint64                                  { return 0 }

// fakeUsage is a steady 100m, 100Mi and 100 bytes a second for everything.
type fakeUsage struct {
	length time.Duration
	err    error

	// hang makes a read of workloads wait until it is cancelled.
	hang bool

	mu sync.Mutex
	// batches has the size of each batch of workloads that was read.
	batches []int
}

func (u *fakeUsage) steady(value float64) sizing.Series {
	return slices.Repeat(sizing.Series{value}, int(u.length/sizing.Step))
}

func (u *fakeUsage) Workloads(ctx context.Context, batch []history.Pods, _ bool) (usage []history.Workload, _ error) {
	if u.hang {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	u.batches = append(u.batches, len(batch))
	for range batch {
		usage = append(usage, history.Workload{"app": {
			CPU:    history.Load{Busiest: u.steady(0.1), Total: u.steady(0.2)},
			Memory: history.Load{Busiest: u.steady(100 << 20), Total: u.steady(200 << 20)},
		}})
	}
	return usage, u.err
}

func (u *fakeUsage) Nodes(_ context.Context, names []string) ([]history.Node, error) {
	return slices.Repeat([]history.Node{{CPU: u.steady(0.1), Memory: u.steady(100 << 20)}}, len(names)), u.err
}

func (u *fakeUsage) Traffic(_ context.Context, batch []history.Pods) ([]history.Traffic, error) {
	return slices.Repeat([]history.Traffic{{Received: u.steady(100), Sent: u.steady(100)}}, len(batch)), u.err
}

func (*fakeUsage) Close() {}
