package seller

import (
	"testing"
	"time"

	fluxmeta "github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kube"
	"github.com/hubward/hubward/spoke/provider"
)

func TestWhatARestoredAllocationGetsBack(t *testing.T) {
	live, ended := sold("x", "all", 2), sold("x", "all", 2)
	live.Status.Notice, live.Status.SealedCredentials = &metav1.Duration{Duration: time.Minute}, []byte("sealed")
	ended.Status.Phase = spokev1.ContractEnded
	kube.MarkStalled(&ended, reasons.EndedByBuyer, "given back")
	recorded := func(a *spokev1.Allocation) map[string]string { return map[string]string{recordAnnotation: recordOf(a)} }
	restore := func(name string, own map[string]string, namespace *corev1.Namespace) *spokev1.Allocation {
		a := asking(name, "all", 3)
		a.Annotations = own
		recovered, err := recoverStatus(a, namespace)
		NewWithT(t).Expect(recovered, err).To(Equal(a.Status.Phase != ""))
		if recovered {
			showRecovered(a)
		}
		return a
	}
	g, namespace := NewWithT(t), &corev1.Namespace{}
	same := And(HaveField("Phase", spokev1.ContractActive), HaveField("Resources", BeComparableTo(cpus(2))), HaveField("Notice", live.Status.Notice),
		HaveField("Safeguarded", true), HaveField("SealedCredentials", BeEmpty()))

	g.Expect(restore("x", recorded(&live), nil).Status).To(same)
	g.Expect(restore("x", nil, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Annotations: recorded(&live)}}).Status).To(same)
	g.Expect(conditions.GetReason(restore("x", recorded(&ended), nil), fluxmeta.ReadyCondition)).To(Equal(reasons.EndedByBuyer))
	g.Expect(restore("copy", recorded(&live), nil).Status.Phase).To(BeEmpty())

	namespace.Annotations = map[string]string{"hubward.dev/required-nodes": "pool In a,b; reserved DoesNotExist"}
	g.Expect(restore("x", nil, namespace).Status).To(And(
		HaveField("Phase", spokev1.ContractActive), HaveField("NodeSelector", "pool in (a,b),!reserved"), HaveField("Safeguarded", false),
	), "format version 1 has only the namespace")
}

func TestAnExpiryThatTheSpokeHasMissedWaitsForTheHub(t *testing.T) {
	g, a := NewWithT(t), sold("x", "all", 1)
	expiry := a.Status.ExpiresAt.Time
	r := &allocationReconciler{cluster: &provider.Cluster{}, started: expiry.Add(-time.Minute)}
	r.cluster.Settings.Hub.Address = "hub.example.com:443"
	g.Expect(r.deadline(&a)).To(Equal(expiry))

	r.started = expiry.Add(time.Minute)
	g.Expect(r.deadline(&a)).To(Equal(r.started.Add(catchUpTimeout)))
	r.confirmed.Store(a.UID, a.Generation)
	g.Expect(r.deadline(&a)).To(Equal(expiry))
	a.Spec.ExpiresAt.Time = expiry.Add(time.Hour)
	g.Expect(r.deadline(&a)).To(Equal(r.started.Add(catchUpTimeout)), "the Flavor that allows the extension may be restored later")
}
