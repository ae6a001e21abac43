package chaos

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/client-go/kubernetes/scheme"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/e2e/chaos/internal/deals"
	"github.com/hubward/hubward/e2e/chaos/internal/etcd"
)

func TestAnAllocationWithoutStatusStillLends(t *testing.T) {
	g, m := NewWithT(t), &market{log: deals.Log{Free: request(10)}}
	write := func(name string, grant spokev1.Grant) {
		value, err := json.Marshal(spokev1.Allocation{ObjectMeta: metav1.ObjectMeta{Name: name}, Status: spokev1.AllocationStatus{Grant: grant}})
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(m.changed("edge-1", etcd.Change{Key: "/registry/spoke.hubward.dev/allocations/" + name, Value: value})).To(Succeed())
	}
	six := spokev1.Grant{Phase: spokev1.ContractActive, Resources: listOf(request(6))}
	write("ended", six)
	write("ended", spokev1.Grant{Phase: spokev1.ContractEnded, Resources: six.Resources})
	write("restored", six)
	g.Expect(m.changed("edge-1", etcd.Change{Key: "/registry/spoke.hubward.dev/allocations/restored"})).To(Succeed())
	write("restored", spokev1.Grant{})
	g.Expect(m.log.Check()).To(BeEmpty())
	write("new", six)
	g.Expect(m.log.Check()).To(ConsistOf(HaveField("Rule", deals.Oversold)))
}

func TestANamespaceIsGoneOnceItTerminates(t *testing.T) {
	g, m := NewWithT(t), &market{}
	*m.log.Deal("burst") = deals.Deal{Solver: "s", HandedOver: time.Now(), Expiry: time.Now().Add(time.Hour)}
	write := func(deleted *metav1.Time) {
		namespace := &corev1.Namespace{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Namespace"}, ObjectMeta: metav1.ObjectMeta{DeletionTimestamp: deleted}}
		var value strings.Builder
		g.Expect(protobuf.NewSerializer(scheme.Scheme, scheme.Scheme).Encode(namespace, &value)).To(Succeed())
		g.Expect(m.namespaceChanged(etcd.Change{Key: namespaceKeys + "burst", Value: []byte(value.String())})).To(Succeed())
	}
	write(nil)
	g.Expect(m.standing()).To(Equal(map[string]string{"burst": "s"}))
	write(new(metav1.Now()))
	g.Expect(m.log.Check()).To(ConsistOf(HaveField("Rule", deals.Evicted)))
}

func TestTheRecordOfCostsMustMatchTheContracts(t *testing.T) {
	expiry := metav1.Unix(100, 0)
	contract := func(name string, phase spokev1.ContractPhase) hubv1.Contract {
		grant := spokev1.Grant{Phase: phase, Resources: listOf(request(2)), ExpiresAt: &expiry}
		return hubv1.Contract{ObjectMeta: metav1.ObjectMeta{Name: name}, Status: hubv1.ContractStatus{Grant: grant}}
	}
	period := func(name string, cpus, from, until int64) hubv1.ContractPeriod {
		return hubv1.ContractPeriod{
			Contract: name, CPU: listOf(request(cpus))[corev1.ResourceCPU], From: metav1.Unix(from, 0), Until: metav1.Unix(until, 0), Open: until == expiry.Unix(),
		}
	}
	NewWithT(t).Expect(miscounts([]hubv1.Contract{
		contract("resized", spokev1.ContractActive), contract("refused", spokev1.ContractRefused), contract("twice", spokev1.ContractActive),
		contract("missing", spokev1.ContractActive), contract("small", spokev1.ContractActive), contract("ended", spokev1.ContractEnded),
	}, []hubv1.ContractPeriod{
		period("resized", 1, 10, 20), period("resized", 2, 20, 100), period("twice", 2, 10, 100), period("twice", 2, 10, 100),
		period("small", 1, 10, 100), period("ended", 2, 10, 100),
	})).To(ConsistOf(HavePrefix("a period of twice"), HavePrefix("missing is not"), HavePrefix("small is not"), HavePrefix("ended is over")))
}
