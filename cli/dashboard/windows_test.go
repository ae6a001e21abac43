package dashboard

import (
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
)

func TestAClusterShowsItsWindowsInItsOwnZone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // The bubble's clock is fake, and begins at midnight in UTC.
		g, berlin := NewWithT(t), connected("berlin")
		berlin.Spec.TimeZone = "Europe/Berlin"
		nightly := &hubv1.MaintenanceWindow{ObjectMeta: named("nightly"), Spec: hubv1.MaintenanceWindowSpec{
			ClusterSelector: metav1.LabelSelector{MatchLabels: berlin.Labels}, Schedule: "0 3 * * *", Duration: metav1.Duration{Duration: time.Hour},
		}}
		s, opens := snapshotOf(nightly, berlin, connected("free")), time.Now().Add(2*time.Hour)
		g.Expect(s.detail("free").Maintenance).To(BeNil())
		g.Expect(s.detail("berlin").Maintenance).To(And(
			HaveField("Closed", true), HaveField("Until", BeTemporally("==", opens)), HaveField("Windows", ConsistOf(HaveField("TimeZone", berlin.Spec.TimeZone)))))
		g.Expect(s.expires).To(BeTemporally("==", opens))
	})
}
