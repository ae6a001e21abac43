package nodes

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hubward/hubward/internal/names"
)

func TestOnlyPodsWithAWatchedLabelTriggerAReconcile(t *testing.T) {
	g := NewWithT(t)
	pod := func(namespace, key, value string, phase corev1.PodPhase) *corev1.Pod {
		return &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Labels: map[string]string{key: value}},
			Spec:       corev1.PodSpec{NodeName: "a"}, Status: corev1.PodStatus{Phase: phase},
		}
	}
	database, web, agent := pod("shop", "db", "pg", ""), pod("shop", "web", "", ""), pod(names.Agent, nameLabel, names.Agent, "")
	var in watchedLabels
	walks := 0
	list := func() ([]*corev1.Pod, error) {
		walks++
		g.Expect(in.concerns(database)).To(BeTrue(), "or a change during the walk would be lost")
		return []*corev1.Pod{database, web, pod("shop", "db", "ended", corev1.PodSucceeded)}, nil
	}

	labels := newPodLabels(&in, list)
	g.Expect(labels.on("a", "db")).To(ConsistOf("pg"))
	g.Expect(labels.on("b", "db")).To(BeEmpty())
	g.Expect(walks).To(Equal(1))
	g.Expect(in.concerns(web)).To(BeFalse())

	newPodLabels(&in, list)
	g.Expect(in.concerns(database)).To(BeFalse())
	g.Expect(in.concerns(agent)).To(BeTrue())
}
