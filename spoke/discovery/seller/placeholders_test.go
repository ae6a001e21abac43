package seller

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hubward/hubward/spoke/provider/providertest"
)

func TestOnlyABoundPlaceholderHandsOverItsRoom(t *testing.T) {
	g, ctx := NewWithT(t), t.Context()
	keeper := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "own", Name: "placeholder"}, Status: corev1.PodStatus{NominatedNodeName: "a"}}
	guest := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "bought", Name: "guest"}}
	guest.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Reason: corev1.PodReasonUnschedulable}}
	c := providertest.NewClientBuilder().WithObjects(keeper, guest).Build()
	r := &surveyReconciler{cluster: providertest.NewCluster(c)}
	apply := func() (released bool) {
		released, err := r.applyHold(ctx, "loan", "a", &hold{handed: []*corev1.Pod{guest}}, []*corev1.Pod{keeper})
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(c.Get(ctx, client.ObjectKeyFromObject(guest), guest)).To(Succeed())
		return released
	}

	g.Expect(apply()).To(BeFalse())
	g.Expect(guest.Status.NominatedNodeName).To(BeEmpty())

	keeper.Spec.NodeName = "a"
	g.Expect(apply()).To(BeFalse())
	g.Expect(guest.Status.NominatedNodeName).To(Equal("a"))

	g.Expect(apply()).To(BeTrue())
	g.Expect(c.Get(ctx, client.ObjectKeyFromObject(keeper), keeper)).To(MatchError(apierrors.IsNotFound, "IsNotFound"))
}
