//go:build real

package recommendations_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/e2e/lab"
	"github.com/hubward/hubward/e2e/usage"
)

// create makes an object on edge until the spec ends.
func create[T client.Object](ctx context.Context, obj T) T {
	GinkgoHelper()
	Expect(edge.Client.Create(ctx, obj, usage.ByHand)).To(Succeed())
	DeferCleanup(func(ctx context.Context) {
		Expect(client.IgnoreNotFound(edge.Client.Delete(ctx, obj, client.GracePeriodSeconds(0)))).To(Succeed())
	})
	return obj
}

// deploy makes a Deployment in shop that requests a core and a GiB.
func deploy(ctx context.Context, name string, replicas int32, changes ...func(*appsv1.Deployment)) *appsv1.Deployment {
	GinkgoHelper()
	deployment := usage.Deployment("shop", name, replicas, "1", "1Gi")
	for _, change := range changes {
		change(deployment)
	}
	return create(ctx, deployment)
}

func limitedTo(request, limit string) func(*appsv1.Deployment) {
	return func(d *appsv1.Deployment) {
		resources := &d.Spec.Template.Spec.Containers[0].Resources
		resources.Requests[corev1.ResourceMemory], resources.Limits = resource.MustParse(request), corev1.ResourceList{corev1.ResourceMemory: resource.MustParse(limit)}
	}
}

// edit changes the newest version of an object.
func edit[T client.Object](ctx context.Context, obj T, change func()) {
	GinkgoHelper()
	Expect(retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		Expect(edge.Client.Get(ctx, client.ObjectKeyFromObject(obj), obj)).To(Succeed())
		change()
		return edge.Client.Update(ctx, obj)
	})).To(Succeed())
}

// requestsOf returns a function that gives a Deployment's as "cpu memory".
func requestsOf(d *appsv1.Deployment) func(context.Context) string {
	return func(ctx context.Context) string {
		current := &appsv1.Deployment{}
		Expect(edge.Client.Get(ctx, client.ObjectKeyFromObject(d), current)).To(Succeed())
		return cpuAndMemory(current.Spec.Template.Spec.Containers[0].Resources.Requests)
	}
}

func cpuAndMemory(list corev1.ResourceList) string {
	return fmt.Sprint(list.Cpu(), " ", list.Memory())
}

// oomKill makes a pod of the Deployment whose container has just been killed,
// and deletes it.
func oomKill(ctx context.Context, d *appsv1.Deployment) {
	GinkgoHelper()
	passingPod(ctx, d, restarted("OOMKilled"))
}

func restarted(reason string) func() corev1.PodStatus {
	return func() corev1.PodStatus {
		return corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{Name: "app", LastTerminationState: corev1.ContainerState{
			Terminated: &corev1.ContainerStateTerminated{Reason: reason, ExitCode: 137, FinishedAt: metav1.Now()},
		}}}}
	}
}

// passingPod makes a pod of the Deployment, gives it a status as a kubelet would, and deletes it.
func passingPod(ctx context.Context, d *appsv1.Deployment, status func() corev1.PodStatus) {
	GinkgoHelper()
	pod := create(ctx, podOf(d))
	qosClass := pod.Status.QOSClass
	pod.Status = status()
	pod.Status.QOSClass = qosClass
	Expect(edge.Client.Status().Update(ctx, pod)).To(Succeed())
	Expect(edge.Client.Delete(ctx, pod)).To(Succeed())
}

func podOf(d *appsv1.Deployment) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: d.Namespace, Name: usage.Pod(d.Name, 7), Labels: d.Labels}, Spec: *d.Spec.Template.Spec.DeepCopy()}
}

// rule is a RecommendationRule of a spec's own.
type rule struct {
	*spokev1.RecommendationRule

	cluster *lab.Cluster
}

// startRule makes a rule on edge: Resource on shop's Deployments, but for the
// fields in changes.
func startRule(ctx context.Context, changes string) rule {
	GinkgoHelper()
	return startRuleOn(ctx, edge, changes)
}

func startRuleOn(ctx context.Context, cluster *lab.Cluster, changes string) rule {
	GinkgoHelper()
	r := rule{&spokev1.RecommendationRule{ObjectMeta: metav1.ObjectMeta{Name: "r" + strings.ToLower(rand.Text()[:6])}}, cluster}
	r.Spec = spokev1.RecommendationRuleSpec{
		ResourceSelectors: []spokev1.ResourceSelector{{APIVersion: "apps/v1", Kind: "Deployment"}},
		NamespaceSelector: &spokev1.NamespaceSelector{MatchNames: []string{"shop"}},
		Recommenders:      []spokev1.Recommender{{Name: spokev1.RecommenderResource}},
	}
	Expect(yaml.UnmarshalStrict([]byte(changes), &r.Spec)).To(Succeed())
	Expect(cluster.Client.Create(ctx, r.RecommendationRule)).To(Succeed())
	DeferCleanup(func(ctx context.Context) {
		Expect(cluster.Client.Delete(ctx, r.RecommendationRule)).To(Succeed())
		Eventually(ctx, r.recommendations).Should(BeEmpty())
	})
	return r
}

// runRule is startRule, and waits for the first run.
func runRule(ctx context.Context, changes string) rule {
	GinkgoHelper()
	r := startRule(ctx, changes)
	r.await(ctx, 1)
	return r
}

func (r rule) status(ctx context.Context) spokev1.RecommendationRuleStatus {
	current := &spokev1.RecommendationRule{}
	Expect(r.cluster.Client.Get(ctx, client.ObjectKeyFromObject(r), current)).To(Succeed())
	return current.Status
}

// ready returns the Ready condition as "status reason: message".
func (r rule) ready(ctx context.Context) string {
	if c := meta.FindStatusCondition(r.status(ctx).Conditions, "Ready"); c != nil {
		return fmt.Sprintf("%s %s: %s", c.Status, c.Reason, c.Message)
	}
	return ""
}

func (r rule) await(ctx context.Context, run int64) {
	GinkgoHelper()
	Eventually(ctx, r.status).Should(And(HaveField("RunNumber", run), HaveField("Run.Complete", true)))
}

// request asks for another run, and returns its number.
func (r rule) request(ctx context.Context) int64 {
	GinkgoHelper()
	next := r.status(ctx).RunNumber + 1
	edit(ctx, r.RecommendationRule, func() { r.Annotations = map[string]string{spokev1.RunRequestAnnotation: fmt.Sprint(next)} })
	return next
}

func (r rule) rerun(ctx context.Context) {
	GinkgoHelper()
	r.await(ctx, r.request(ctx))
}

func (r rule) recommendations(ctx context.Context) []spokev1.Recommendation {
	var list spokev1.RecommendationList
	Expect(r.cluster.Client.List(ctx, &list, client.MatchingLabels{spokev1.RuleLabel: r.Name})).To(Succeed())
	return list.Items
}

// on returns the advice on a target, by Resource or the recommender given.
func (r rule) on(ctx context.Context, target string, recommender ...spokev1.RecommenderName) spokev1.RecommendationStatus {
	GinkgoHelper()
	for _, rec := range r.recommendations(ctx) {
		if rec.Spec.TargetRef.Name == target && rec.Spec.Recommender == append(recommender, spokev1.RecommenderResource)[0] {
			return rec.Status
		}
	}
	Fail("there is no Recommendation for " + target)
	return spokev1.RecommendationStatus{}
}

// advise matches advice whose first container is to request "cpu memory".
func advise(requests string) types.GomegaMatcher {
	return WithTransform(func(s spokev1.RecommendationStatus) string {
		if len(s.Advised.Containers) == 0 {
			return s.Evidence
		}
		return cpuAndMemory(s.Advised.Containers[0].Requests)
	}, Equal(requests))
}

// kubectlPatch follows advice as the manual says.
func kubectlPatch(ctx context.Context, patch *spokev1.Patch) {
	GinkgoHelper()
	must(edge.Kubectl(ctx, "patch", patch.Target.Kind, patch.Target.Name, "--namespace="+patch.Target.Namespace,
		"--type="+patch.Type, "--subresource="+patch.Subresource, "--patch="+patch.Data))
}
