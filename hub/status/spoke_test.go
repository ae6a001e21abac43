package status

import (
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/api/reasons"
	"github.com/hubward/hubward/hub/announce"
	"github.com/hubward/hubward/hub/replica"
	"github.com/hubward/hubward/hub/trust"
	"github.com/hubward/hubward/internal/fleet/placement"
	"github.com/hubward/hubward/internal/wire"
)

func TestALargeFleetGetsLongerToReconnectToANewHubButNotForEver(t *testing.T) {
	const elapsed = 20 * time.Second
	for clusters, wait := range map[int]time.Duration{1000: 0, 10_000: wire.SilenceTimeout - elapsed} {
		synctest.Test(t, func(t *testing.T) {
			g, scheme := NewWithT(t), runtime.NewScheme()
			g.Expect(hubv1.AddToScheme(scheme)).To(Succeed())
			spoke := &hubv1.Spoke{ObjectMeta: metav1.ObjectMeta{Name: "edge", Annotations: map[string]string{hubv1.KeyAnnotation: "pinned"}}}
			stored := &hubv1.SpokeReport{ObjectMeta: metav1.ObjectMeta{Name: "edge"}, Stream: hubv1.Stream{ID: "1", Replica: "dead"}}
			api := fake.NewClientBuilder().WithScheme(scheme).WithObjects(spoke, stored).WithStatusSubresource(spoke).Build()
			r := &spokeReconciler{client: api, started: time.Now(), SpokeInputs: SpokeInputs{
				Catalog: placement.NewCatalog("hub"), Replicas: replica.NewSet(nil, "hub", "pod", ""), Credentials: &trust.Credentials{}, Events: announce.NewRecorder(&events.FakeRecorder{}),
			}}
			for i := range clusters {
				r.Catalog.Add(&hubv1.Spoke{ObjectMeta: metav1.ObjectMeta{Name: strconv.Itoa(clusters + i)}})
			}
			request := reconcile.Request{NamespacedName: client.ObjectKeyFromObject(spoke)}

			<-time.After(elapsed)
			g.Expect(r.Reconcile(t.Context(), request)).To(Equal(reconcile.Result{RequeueAfter: wait}))
			<-time.After(wait)
			g.Expect(r.Reconcile(t.Context(), request)).To(BeZero())
			g.Expect(api.Get(t.Context(), request.NamespacedName, spoke)).To(Succeed())
			g.Expect(spoke.Status.Conditions).To(ContainElement(HaveField("Reason", reasons.GatewayLost)))
		})
	}
}
