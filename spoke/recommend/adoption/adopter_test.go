package adoption

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/recorder"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/advice"
	"github.com/hubward/hubward/spoke/provider"
	"github.com/hubward/hubward/spoke/recommend/oom"
	"github.com/hubward/hubward/spoke/recommend/podset"
)

// fixture is a fake cluster and OOM journal, on synctest's clock. Its rule adopts one change at a
// time, in steps of at most half. It advises cutting the Deployments api and web from 4Gi to 1Gi.
type fixture struct {
	*WithT
	cluster.Cluster

	ctx     context.Context
	client  client.Client
	events  *events.FakeRecorder
	kills   []oom.Kill
	crashes []oom.Crash
	rule    *spokev1.RecommendationRule
	adopter *Adopter
}

func (f *fixture) GetClient() client.Client                       { return f.client }
func (f *fixture) GetAPIReader() client.Reader                    { return f.client }
func (f *fixture) GetEventRecorder(string) recorder.EventRecorder { return f.events }
func (f *fixture) Version() uint64                                { return uint64(len(f.kills) + len(f.crashes)) }
func (f *fixture) Crashes(*podset.Set) []oom.Crash                { return f.crashes }
func (*fixture) Departed() podset.Departed                        { return podset.Departed{} }

func (f *fixture) Snapshot(context.Context) (oom.Snapshot, error) {
	return oom.Snapshot{"shop": f.kills}, nil
}

func withFixture(t *testing.T, test func(*fixture)) {
	synctest.Test(t, func(t *testing.T) {
		f, kinds := &fixture{WithT: NewWithT(t), ctx: t.Context(), events: events.NewFakeRecorder(10)}, runtime.NewScheme()
		f.Expect(appsv1.AddToScheme(kinds)).To(Succeed())
		f.Expect(spokev1.AddToScheme(kinds)).To(Succeed())
		f.rule = &spokev1.RecommendationRule{
			ObjectMeta: metav1.ObjectMeta{Name: "rule", UID: "uid", Generation: 1},
			Spec: spokev1.RecommendationRuleSpec{
				ResourceSelectors: []spokev1.ResourceSelector{{APIVersion: "apps/v1", Kind: "Deployment"}},
				Adoption:          spokev1.AdoptionAuto, Concurrency: 1,
				AutoAdoption: spokev1.AutoAdoption{MaxStepPercent: 50, RolloutTimeout: metav1.Duration{Duration: time.Hour}, Watch: metav1.Duration{Duration: 24 * time.Hour}},
			},
			Status: spokev1.RecommendationRuleStatus{RunNumber: 1, Run: &spokev1.RuleRun{Generation: 1, Complete: true}},
		}
		objects := []client.Object{f.rule}
		for _, name := range []string{"api", "web"} {
			objects = append(objects, newDeployment(name), f.newRecommendation(name))
		}
		f.client = fake.NewClientBuilder().WithScheme(kinds).WithObjects(objects...).Build()
		cl := &provider.Cluster{Cluster: f}
		cl.Settings.Prometheus.Address, cl.Settings.Recommendations.AllowAdoption = "http://prometheus.invalid", true
		f.adopter = New(cl, f)
		test(f)
	})
}

func memory(amount string) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceMemory: resource.MustParse(amount)}
}

// newDeployment has one ready replica. Its status is a generation behind until rollOut.
func newDeployment(name string) *appsv1.Deployment {
	d := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name, Generation: 2}}
	d.Spec.Replicas = new(int32(1))
	d.Spec.Template.Spec.Containers = []corev1.Container{{Name: "app", Resources: corev1.ResourceRequirements{Requests: memory("4Gi")}}}
	d.Status = appsv1.DeploymentStatus{ObservedGeneration: 1, Replicas: 1, UpdatedReplicas: 1, ReadyReplicas: 1}
	return d
}

func (f *fixture) newRecommendation(target string) *spokev1.Recommendation {
	rec := &spokev1.Recommendation{Spec: spokev1.RecommendationSpec{
		Rule: "rule", Recommender: spokev1.RecommenderResource,
		TargetRef: spokev1.TargetReference{APIVersion: "apps/v1", Kind: "Deployment", Namespace: "shop", Name: target},
	}}
	rec.ObjectMeta = metav1.ObjectMeta{
		Namespace: "shop", Name: advice.Name(rec.Spec), Labels: map[string]string{spokev1.RuleLabel: "rule", advice.PhaseLabel: "Pending"},
		OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(f.rule, spokev1.GroupVersion.WithKind(spokev1.RecommendationRuleKind))},
	}
	rec.Status.RunNumber, rec.Status.Adoption = 1, &spokev1.AdoptionStatus{Phase: spokev1.AdoptionPending}
	rec.Status.Current.Containers = []spokev1.ContainerValues{{Name: "app", Requests: memory("4Gi")}}
	rec.Status.Advised.Containers = []spokev1.ContainerValues{{Name: "app", Requests: memory("1Gi")}}
	return rec
}

func get[T client.Object](f *fixture, obj T) T {
	f.THelper()
	f.Expect(f.client.Get(f.ctx, client.ObjectKeyFromObject(obj), obj)).To(Succeed())
	return obj
}

func edit[T client.Object](f *fixture, obj T, change func(T)) {
	f.THelper()
	change(get(f, obj))
	f.Expect(f.client.Update(f.ctx, obj)).To(Succeed())
}

func (f *fixture) rollOut(name string) {
	d := get(f, newDeployment(name))
	d.Status.ObservedGeneration = d.Generation
	f.Expect(f.client.Status().Update(f.ctx, d)).To(Succeed())
}

func (f *fixture) kill(name string) {
	f.kills = append(f.kills, oom.Kill{Source: oom.Source{Pod: name + "-6d4f8b9c5-x2x9z", Container: "app"}, Time: time.Now()})
}

// crash restarts a container, or with none evicts the pod. The times are from now.
func (f *fixture) crash(container string, podCreated, at time.Duration) {
	f.crashes = append(f.crashes, oom.Crash{Source: oom.Source{Pod: "api-6d4f8b9c5-x2x9z", Container: container}, PodCreated: time.Now().Add(podCreated), Time: time.Now().Add(at)})
}

func (f *fixture) setMemory(amount string) {
	edit(f, newDeployment("api"), func(d *appsv1.Deployment) { d.Spec.Template.Spec.Containers[0].Resources.Requests = memory(amount) })
}

func (f *fixture) reconcile() time.Duration {
	f.THelper()
	next, err := f.adopter.Reconcile(f.ctx, "rule")
	f.Expect(err).NotTo(HaveOccurred())
	return next
}

// state returns a Deployment's request and its Recommendation's phase, such as "2Gi Watching".
func (f *fixture) state(name string) string {
	request := get(f, newDeployment(name)).Spec.Template.Spec.Containers[0].Resources.Requests.Memory()
	return request.String() + " " + string(get(f, f.newRecommendation(name)).Status.Adoption.Phase)
}

func TestAdviceIsAdoptedAStepAndAWorkloadAtATime(t *testing.T) {
	withFixture(t, func(f *fixture) {
		for range 2 {
			f.Expect(f.reconcile()).To(Equal(poll))
			f.Expect([]string{f.state("api"), f.state("web")}).To(Equal([]string{"2Gi RollingOut", "4Gi Pending"}))
		}
		f.Expect(f.events.Events).To(Receive(HavePrefix("Normal AdviceAdopted")))

		f.rollOut("api")
		f.reconcile()
		f.Expect([]string{f.state("api"), f.state("web")}).To(Equal([]string{"2Gi Watching", "2Gi RollingOut"}))

		f.rollOut("web")
		f.reconcile()
		<-time.After(25 * time.Hour)
		f.Expect(f.reconcile()).To(BeZero())
		f.Expect([]string{f.state("api"), f.state("web")}).To(HaveEach("2Gi Adopted"))
	})
}

func TestAStepIsUndone(t *testing.T) {
	watched := func(f *fixture) { f.rollOut("api"); f.reconcile() }
	for name, tc := range map[string]struct {
		then func(*fixture)
		want string
	}{
		"if it does not roll out in time":         {func(*fixture) { <-time.After(61 * time.Minute) }, "4Gi Undone"},
		"after an OOM kill":                       {func(f *fixture) { watched(f); f.kill("api") }, "4Gi Undone"},
		"also by a restarted spoke":               {func(f *fixture) { watched(f); f.kill("api"); f.adopter = New(f.adopter.cluster, f) }, "4Gi Undone"},
		"not for another workload's kill":         {func(f *fixture) { watched(f); f.kill("db") }, "2Gi Watching"},
		"not once the watch has ended":            {func(f *fixture) { watched(f); <-time.After(25 * time.Hour); f.reconcile(); f.kill("api") }, "2Gi Adopted"},
		"not after someone else's change":         {func(f *fixture) { f.setMemory("3Gi"); f.kill("api") }, "3Gi Reverted"},
		"after a new crash":                       {func(f *fixture) { watched(f); f.crash("app", 0, 0) }, "4Gi Undone"},
		"after an eviction":                       {func(f *fixture) { watched(f); f.crash("", 0, 0) }, "4Gi Undone"},
		"not for an old pod's crash":              {func(f *fixture) { watched(f); f.crash("app", -time.Hour, 0) }, "2Gi Watching"},
		"not for a container that it has not cut": {func(f *fixture) { watched(f); f.crash("sidecar", 0, 0) }, "2Gi Watching"},
		"not if it crashed before, too":           {func(f *fixture) { watched(f); f.crash("app", -2*time.Hour, -time.Hour); f.crash("app", 0, 0) }, "2Gi Watching"},
	} {
		t.Run(name, func(t *testing.T) {
			withFixture(t, func(f *fixture) {
				f.reconcile()
				tc.then(f)
				f.reconcile()
				f.Expect(f.state("api")).To(Equal(tc.want))
			})
		})
	}
}

func TestASlowRolloutIsTimedFromItsLastProgress(t *testing.T) {
	withFixture(t, func(f *fixture) {
		edit(f, newDeployment("api"), func(d *appsv1.Deployment) { d.Spec.Replicas = new(int32(100)) })
		update := func(pods int32) string {
			d := get(f, newDeployment("api"))
			d.Status = appsv1.DeploymentStatus{ObservedGeneration: d.Generation, Replicas: 100, UpdatedReplicas: pods, ReadyReplicas: 100}
			f.Expect(f.client.Status().Update(f.ctx, d)).To(Succeed())
			f.reconcile()
			return f.state("api")
		}
		f.Expect(update(100)).To(Equal("2Gi RollingOut"))
		for pods := range int32(5) {
			<-time.After(50 * time.Minute)
			f.adopter = New(f.adopter.cluster, f)
			f.Expect(update(pods + 1)).To(Equal("2Gi RollingOut"))
		}
		<-time.After(50 * time.Minute)
		f.Expect(update(4)).To(Equal("2Gi RollingOut"))
		<-time.After(11 * time.Minute)
		f.Expect(update(5)).To(Equal("4Gi Undone"), "a pod that is replaced again is no progress")
	})
}

func TestARevertedChangeIsNotMadeAgain(t *testing.T) {
	for name, after := range map[string]time.Duration{"during the watch": 0, "after the watch": 25 * time.Hour} {
		t.Run(name, func(t *testing.T) {
			withFixture(t, func(f *fixture) {
				f.reconcile()
				f.rollOut("api")
				f.reconcile()
				f.rollOut("web")
				<-time.After(after)
				f.reconcile()
				f.setMemory("4Gi")

				edit(f, f.newRecommendation("api"), func(rec *spokev1.Recommendation) { rec.Labels[advice.PhaseLabel], rec.Status.RunNumber = "Pending", 2 })
				edit(f, f.rule, func(rule *spokev1.RecommendationRule) { rule.Status.RunNumber = 2 })
				f.reconcile()
				f.Expect(f.state("api")).To(Equal("4Gi Reverted"))
			})
		})
	}
}

func TestAdviceIsNotAdopted(t *testing.T) {
	rule := func(change func(*spokev1.RecommendationRule)) func(*fixture) {
		return func(f *fixture) { edit(f, f.rule, change) }
	}
	rec := func(change func(*spokev1.Recommendation)) func(*fixture) {
		return func(f *fixture) { edit(f, f.newRecommendation("api"), change) }
	}
	for name, tc := range map[string]struct {
		arrange func(*fixture)
		want    string
	}{
		"unless the cluster's owner allows it": {func(f *fixture) { f.adopter.cluster.Settings.Recommendations.AllowAdoption = false }, "4Gi Pending"},
		"for a manual rule":                    {rule(func(r *spokev1.RecommendationRule) { r.Spec.Adoption = spokev1.AdoptionManual }), "4Gi Pending"},
		"while the run is under way":           {rule(func(r *spokev1.RecommendationRule) { r.Status.Run.Complete = false }), "4Gi Pending"},
		"after an edit of the rule":            {rule(func(r *spokev1.RecommendationRule) { r.Generation++ }), "4Gi Pending"},
		"from an earlier run":                  {rule(func(r *spokev1.RecommendationRule) { r.Status.RunNumber++ }), "4Gi Pending"},
		"from a shared Prometheus": {rule(func(r *spokev1.RecommendationRule) {
			r.Status.Run.Complete, r.Status.Conditions = false, []metav1.Condition{{Type: "Stalled", Status: "True", Reason: "SharedPrometheus"}}
		}), "4Gi Pending"},
		"that has an error":                 {rec(func(r *spokev1.Recommendation) { r.Status.Error = "HTTP 503" }), "4Gi Pending"},
		"that the rule does not own":        {rec(func(r *spokev1.Recommendation) { r.OwnerReferences = nil }), "4Gi Pending"},
		"for a target in another namespace": {rec(func(r *spokev1.Recommendation) { r.Spec.TargetRef.Namespace = "bank" }), "4Gi Pending"},
		"if the workload has changed since": {rec(func(r *spokev1.Recommendation) { r.Status.Current.Containers[0].Requests = memory("3Gi") }), "4Gi Held"},
		"if Flux manages the workload": {func(f *fixture) {
			edit(f, newDeployment("api"), func(d *appsv1.Deployment) { d.Labels = map[string]string{"helm.toolkit.fluxcd.io/name": "shop"} })
		}, "4Gi Held"},
	} {
		t.Run(name, func(t *testing.T) {
			withFixture(t, func(f *fixture) {
				tc.arrange(f)
				f.reconcile()
				f.Expect(f.state("api")).To(Equal(tc.want))
			})
		})
	}
}
