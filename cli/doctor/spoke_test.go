package doctor

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/settings"
)

func TestAClusterThatHasLeftIsToldSo(t *testing.T) {
	g := NewWithT(t)
	checks := spokeChecks(t.Context(), chart{configMap: &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{spokev1.LeftAnnotation: "true"}},
		Data:       map[string]string{settings.Key: "nodeAgent: {image: agent}\nhub: {address: '127.0.0.1:1'}"},
	}}, target{})
	g.Expect(checks[len(checks)-1].run(t.Context())).To(And(
		HaveField("Outcome", skipped), HaveField("Message", ContainSubstring("has left")), HaveField("Fix", ContainSubstring("hubward join")),
	))
}
