package status

import (
	"testing"

	. "github.com/onsi/gomega"
	"github.com/prometheus/client_golang/prometheus"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
)

func TestAClusterWhoseCAIsUnknownCountsAsOnThePreviousOne(t *testing.T) {
	enrolled := func(certificate *hubv1.SpokeCertificate, revoked bool) *hubv1.Spoke {
		spoke := &hubv1.Spoke{Spec: hubv1.SpokeSpec{Revoked: revoked}, Status: hubv1.SpokeStatus{Certificate: certificate}}
		spoke.Annotations = map[string]string{hubv1.KeyAnnotation: "key"}
		return spoke
	}
	g, registry := NewWithT(t), prometheus.NewRegistry()
	registry.MustRegister(certificateCollector(func() []*hubv1.Spoke {
		return []*hubv1.Spoke{
			enrolled(nil, false), enrolled(&hubv1.SpokeCertificate{CA: hubv1.CAPrevious}, false),
			enrolled(&hubv1.SpokeCertificate{CA: hubv1.CACurrent}, false), enrolled(nil, true), {},
		}
	}))
	gathered, err := registry.Gather()
	g.Expect(gathered, err).To(HaveLen(1))
	g.Expect(gathered[0].GetMetric()[0].GetGauge().GetValue()).To(BeEquivalentTo(2))
}
