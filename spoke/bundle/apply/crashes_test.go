package apply

import (
	"errors"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/bundle"
	"github.com/hubward/hubward/spoke/bundle/access"
	"github.com/hubward/hubward/spoke/bundle/health"
)

// crashingDatabase returns a StatefulSet at the revision "good", and its only pod, which keeps crashing.
func crashingDatabase(podRevision string) (*appsv1.StatefulSet, *corev1.Pod) {
	set := &appsv1.StatefulSet{
		TypeMeta:   metav1.TypeMeta{APIVersion: "apps/v1", Kind: "StatefulSet"},
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "db", UID: "db", Generation: 1},
		Spec:       appsv1.StatefulSetSpec{Replicas: new(int32(1)), Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "db"}}},
		Status:     appsv1.StatefulSetStatus{ObservedGeneration: 1, Replicas: 1, CurrentRevision: "good", UpdateRevision: "good"},
	}
	return set, &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "shop", Name: "db-0", OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(set, set.GroupVersionKind())},
			Labels: map[string]string{"app": "db", appsv1.PodIndexLabel: "0", appsv1.StatefulSetRevisionLabel: podRevision},
		},
		Status: corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{
			Name: "db", RestartCount: 3, State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reasons.CrashLoopBackOff}},
		}}},
	}
}

// look observes a StatefulSet on a simulated cluster, and deletes the pod on which it is stuck.
func look(t *testing.T, cluster *fake.Clientset, it *item, set *appsv1.StatefulSet) {
	live, err := runtime.DefaultUnstructuredConverter.ToUnstructured(set)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	it.want = &bundle.Object{Object: live}
	s := &Set{Cluster: &Cluster{Client: &access.Client{Typed: cluster}}, Options: Options{Health: health.Checker{Workloads: cluster}}}
	s.observe(t.Context(), it, it.want)
	s.unblock(t.Context(), it)
}

func TestThePodThatHoldsUpAStatefulSetIsDeleted(t *testing.T) {
	const waits = "it waits for the pod db-0 of an earlier revision"
	pods := corev1.Resource("pods")
	for name, tc := range map[string]struct {
		managed string
		refusal error
		left    int
		says    string
	}{
		"by default":                  {says: waits},
		"unless the set is paused":    {managed: "false", left: 1, says: waits},
		"unless the pod has changed":  {refusal: apierrors.NewConflict(pods, "db-0", errors.New("it is newer")), left: 1, says: waits},
		"or the user is asked for it": {refusal: apierrors.NewForbidden(pods, "db-0", errors.New("no right")), left: 1, says: "delete its outdated pod, .*no right"},
	} {
		t.Run(name, func(t *testing.T) {
			g, it := NewWithT(t), &item{}
			set, pod := crashingDatabase("bad")
			set.Annotations = map[string]string{spokev1.ManagedAnnotation: tc.managed}
			cluster := fake.NewClientset(pod)
			cluster.PrependReactor("delete", "pods", func(clienttesting.Action) (bool, runtime.Object, error) { return tc.refusal != nil, nil, tc.refusal })

			look(t, cluster, it, set)
			g.Expect(cluster.CoreV1().Pods("shop").List(t.Context(), metav1.ListOptions{})).To(HaveField("Items", HaveLen(tc.left)))
			g.Expect(it.health).To(And(HaveField("State", spokev1.StateProgressing), HaveField("Message", MatchRegexp(tc.says))))
		})
	}
}

func TestACrashCountsUntilThePodIsReadyAgain(t *testing.T) {
	g, it := NewWithT(t), &item{}
	set, pod := crashingDatabase("good")
	look(t, fake.NewClientset(pod), it, set)
	g.Expect(it.health.Crashing).To(BeTrue())

	now, container := time.Now(), &pod.Status.ContainerStatuses[0]
	container.State = corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.NewTime(now)}}
	container.LastTerminationState.Terminated = &corev1.ContainerStateTerminated{StartedAt: metav1.NewTime(now.Add(-50 * time.Second)), FinishedAt: metav1.NewTime(now)}
	look(t, fake.NewClientset(pod), it, set)
	g.Expect(it.health.Crashing).To(BeTrue(), "it only runs between two crashes")

	container.Ready, set.Status.ReadyReplicas, set.Status.CurrentReplicas, set.Status.UpdatedReplicas = true, 1, 1, 1
	look(t, fake.NewClientset(pod), it, set)
	g.Expect(it.health).To(And(HaveField("State", spokev1.StateProgressing), HaveField("Crashing", false)), "it may only have waited for another object")
}
