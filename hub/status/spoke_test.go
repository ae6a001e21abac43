package status

import (
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	ctrlevent "sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/api/reasons"
	"github.com/hubward/hubward/hub/announce"
	"github.com/hubward/hubward/hub/replica"
	"github.com/hubward/hubward/hub/trust"
	"github.com/hubward/hubward/internal/fleet/placement"
	"github.com/hubward/hubward/internal/wire"
)

// newHub returns a function with which a hub that has just started reconciles a Spoke whose report names
// a dead replica. initial is the reason of its Connected condition, which the function returns.
func newHub(t *testing.T, clusters int, initial string) func() (string, time.Duration) {
	g, scheme := NewWithT(t), runtime.NewScheme()
	g.Expect(hubv1.AddToScheme(scheme)).To(Succeed())
	spoke := &hubv1.Spoke{ObjectMeta: metav1.ObjectMeta{Name: "edge", Annotations: map[string]string{hubv1.KeyAnnotation: "pinned"}}}
	spoke.Status.Conditions = []metav1.Condition{{Type: hubv1.ConnectedCondition, Reason: initial}}
	stored := &hubv1.SpokeReport{ObjectMeta: metav1.ObjectMeta{Name: "edge"}, Stream: hubv1.Stream{ID: "1", Replica: "dead"}}
	api := fake.NewClientBuilder().WithScheme(scheme).WithObjects(spoke, stored).WithStatusSubresource(spoke).Build()
	r := &spokeReconciler{client: api, started: time.Now(), SpokeInputs: SpokeInputs{
		Catalog: placement.NewCatalog("hub"), Replicas: replica.NewSet(nil, "hub", "pod", ""), Credentials: &trust.Credentials{}, Events: announce.NewRecorder(&events.FakeRecorder{}),
	}}
	for i := range clusters {
		r.Catalog.Add(&hubv1.Spoke{ObjectMeta: metav1.ObjectMeta{Name: strconv.Itoa(clusters + i)}})
	}
	return func() (string, time.Duration) {
		result, err := r.Reconcile(t.Context(), reconcile.Request{NamespacedName: client.ObjectKeyFromObject(spoke)})
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(api.Get(t.Context(), client.ObjectKeyFromObject(spoke), spoke)).To(Succeed())
		return meta.FindStatusCondition(spoke.Status.Conditions, hubv1.ConnectedCondition).Reason, result.RequeueAfter
	}
}

func TestALargeFleetGetsLongerToReconnectToANewHubButNotForEver(t *testing.T) {
	const elapsed = 20 * time.Second
	for clusters, want := range map[int]time.Duration{1000: 0, 10_000: wire.SilenceTimeout - elapsed} {
		synctest.Test(t, func(t *testing.T) {
			g, reconcileEdge := NewWithT(t), newHub(t, clusters, reasons.Streaming)
			<-time.After(elapsed)
			_, wait := reconcileEdge()
			g.Expect(wait).To(Equal(want))
			<-time.After(wait)
			g.Expect(reconcileEdge()).To(Equal(reasons.GatewayLost))
		})
	}
}

func TestASpokeThatWasLostStaysSoWhenTheHubStarts(t *testing.T) {
	reconcileEdge := newHub(t, 1, reasons.GatewayLost)
	NewWithT(t).Expect(reconcileEdge()).To(Equal(reasons.GatewayLost))
}

func TestAReportsEntriesDoNotConcernItsSpoke(t *testing.T) {
	g := NewWithT(t)
	for concerns, versions := range map[bool][]*hubv1.SpokeReport{
		false: {{Packed: []byte("other")}},
		true:  {{Stream: hubv1.Stream{ID: "2"}}, {Capacity: &hubv1.Capacity{Nodes: 1}}, {Versions: hubv1.Versions{Version: "v2"}}},
	} {
		for _, after := range versions {
			g.Expect(concernsSpoke(ctrlevent.UpdateEvent{ObjectOld: &hubv1.SpokeReport{}, ObjectNew: after})).To(Equal(concerns))
		}
	}
}
