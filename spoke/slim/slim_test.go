package slim_test

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/spoke/slim"
)

// twice slims as a cache may.
func twice[T any](g *WithT, obj T) T {
	for range 2 {
		slimmed, err := slim.Transform(obj)
		g.Expect(err).NotTo(HaveOccurred())
		obj = slimmed.(T)
	}
	return obj
}

func TestAPodKeepsWhatTheSchedulerCounts(t *testing.T) {
	g := NewWithT(t)
	wants := func(cpu string) corev1.Container {
		return corev1.Container{Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{"cpu": resource.MustParse(cpu)}}}
	}
	sidecar := wants("500m")
	sidecar.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
	pod := twice(g, &corev1.Pod{Spec: corev1.PodSpec{InitContainers: []corev1.Container{sidecar, wants("3")}, Containers: []corev1.Container{wants("1")}}})
	g.Expect(new(slim.Requests(pod)).Cpu().String()).To(Equal("3500m"))
	g.Expect(pod.Spec.Containers).To(BeEmpty())
}

func TestANodeKeepsOnlyTheHugePagesOfItsCapacity(t *testing.T) {
	g, pages := NewWithT(t), resource.MustParse("32Mi")
	capacity := corev1.ResourceList{"cpu": resource.MustParse("8"), "hugepages-1Gi": resource.MustParse("0"), "hugepages-2Mi": pages}
	g.Expect(twice(g, &corev1.Node{Status: corev1.NodeStatus{Capacity: capacity}}).Status.Capacity).To(Equal(corev1.ResourceList{"hugepages-2Mi": pages}))
}

func TestOnlyADeliveredSecretKeepsItsContent(t *testing.T) {
	g := NewWithT(t)
	secret := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{corev1.LastAppliedConfigAnnotation: "hunter2"}},
		Data:       map[string][]byte{"password": []byte("hunter2")},
	}
	g.Expect(twice(g, secret)).To(And(HaveField("Data", BeEmpty()), HaveField("Annotations", BeEmpty())))
	secret.Labels = map[string]string{spokev1.DeliveredLabel: "true"}
	g.Expect(twice(g, secret).Data).To(HaveKey("password"))
}
