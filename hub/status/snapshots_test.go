package status

import (
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/api/reasons"
	"github.com/hubward/hubward/internal/renewal/renewaltest"
)

func TestNewContentGoesThroughTheStages(t *testing.T) {
	simulate(t, func(s *simulation) {
		first := s.status().Revision
		s.setPassword("p1")
		s.pass(time.Hour)
		s.Expect(s.passwords()).To(Equal("p1" + strings.Repeat("p0", 7)))

		s.setPassword("p0")
		s.pass(time.Minute)
		s.Expect(s.status().Revision+s.reason()).To(Equal(first+reasons.ClustersReady), "a revert is the stable revision again")

		s.setPassword("p1")
		s.finish()
		s.Expect(s.passwords()).To(Equal(strings.Repeat("p1", 8)))
		s.Expect(s.catalog.Policy(mirrorKey).Revisions).To(HaveLen(2))
	})
}

func TestARollbackNeedsNoSource(t *testing.T) {
	simulate(t, func(s *simulation) {
		s.setPassword("p1")
		s.finish()
		s.Expect(s.api.Delete(t.Context(), s.api.objects["*v1.Secret login"])).To(Succeed())
		s.restart()
		s.pass(time.Minute)
		s.Expect(s.status().Problems).To(HaveEach(HaveField("Reason", reasons.ReferenceNotShared)))

		s.annotate(hubv1.UndoAnnotation, s.status().Rollout.ID)
		s.pass(time.Minute)
		s.Expect(s.passwords() + s.reason()).To(Equal(strings.Repeat("p0", 8) + reasons.RolledBack))
	})
}

func TestALostSnapshotIsTakenAgain(t *testing.T) {
	simulate(t, func(s *simulation) {
		revision := s.status().Revision
		for name := range s.catalog.SnapshotsInUse() {
			s.Expect(s.api.Delete(t.Context(), s.api.objects["*v1.Secret "+name])).To(Succeed())
		}
		s.pass(time.Minute)
		s.Expect(s.status().Revision + s.reason()).To(Equal(revision + reasons.ClustersReady))
	})
}

func TestImmediateContentWaitsForNoStageOrWindow(t *testing.T) {
	simulate(t, func(s *simulation) {
		s.openHourly(7)
		s.setPassword("p1")
		s.pass(time.Minute)
		s.editPolicy(func(p *hubv1.RegistryPolicy) { p.Spec.Rollout.Secrets = hubv1.SecretsImmediate })
		s.pass(time.Minute)
		s.Expect(s.passwords() + s.reason()).To(Equal(strings.Repeat("p1", 8) + reasons.ClustersReady))

		s.editPolicy(func(p *hubv1.RegistryPolicy) { p.Spec.Rollout.Secrets = hubv1.SecretsStaged })
		s.pass(time.Minute)
		s.setPassword("p0")
		s.pass(time.Minute)
		s.Expect(s.passwords()).To(Equal("p0"+strings.Repeat("p1", 7)), "what was sent at once is the stable content now")
	})
}

func TestARenewedCertificateWaitsForNoApprovalOrWindow(t *testing.T) {
	simulate(t, func(s *simulation) {
		s.setLogin(renewaltest.Pair("fleet", 10))
		s.finish()
		s.openHourly(6, 7)
		s.setVersion("v1")
		s.setPassword("p1")
		for days, waitsFor := range []string{reasons.AwaitingApproval, reasons.AwaitingWindow} {
			s.pass(3 * time.Minute)
			before, renewed := s.versions()+s.passwords(), renewaltest.Pair("fleet", 20+days)
			s.setLogin(renewed)
			s.pass(time.Minute)
			s.Expect(s.all(func(h holding) string { return h.certificate })).To(Equal(strings.Repeat(string(renewed["tls.crt"]), 8)))
			s.Expect(s.versions() + s.passwords() + s.reason()).To(Equal(before + waitsFor))
			s.approve()
		}
	})
}

func TestRenewalsDoNotInterruptASoak(t *testing.T) {
	simulate(t, func(s *simulation) {
		s.setLogin(renewaltest.Pair("fleet", 10))
		s.finish()
		s.setVersion("v1")
		for days := range 4 {
			s.pass(time.Minute)
			s.setLogin(renewaltest.Pair("fleet", 20+days))
		}
		s.Expect(s.reason()).To(Equal(reasons.AwaitingApproval))
	})
}

func TestASecretThatIsNoLongerSharedStopsTheRolloutAndGoesNowhereNew(t *testing.T) {
	simulate(t, func(s *simulation) {
		share := func(value string) {
			edit(s, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "login"}}, func(secret *corev1.Secret) { secret.Labels[hubv1.ShareLabel] = value })
		}
		s.setVersion("v1")
		s.pass(time.Minute)
		share("false")
		s.sites[7].apply = nil
		s.pass(time.Hour)
		s.Expect(s.versions() + s.reason()).To(Equal("v1v0v0v0v0v0v0-" + reasons.ClustersFailed))

		share("true")
		s.finish()
		s.Expect(s.versions()).To(Equal(strings.Repeat("v1", 8)))
	})
}
