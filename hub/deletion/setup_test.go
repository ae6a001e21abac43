package deletion

import (
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
)

func TestAPolicyEscapesItsFinalizerUnlessItWaitedForIt(t *testing.T) {
	g := NewWithT(t)
	policy := &hubv1.TuningPolicy{ObjectMeta: metav1.ObjectMeta{Finalizers: []string{hubv1.TombstoneFinalizer}}}
	g.Expect(escapedFinalizer(policy)).To(BeTrue(), "the finalizer came while the API server was deleting it")
	policy.DeletionTimestamp = new(metav1.Now())
	g.Expect(escapedFinalizer(policy)).To(BeFalse())
}
