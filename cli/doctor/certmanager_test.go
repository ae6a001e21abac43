package doctor

import (
	"testing"

	certmanagerv1 "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"
)

func TestCertificateFault(t *testing.T) {
	g := NewWithT(t)
	for status, want := range map[string]string{
		`{}`: "has not been seen by cert-manager",
		`{conditions: [{type: Ready, status: "True"}], renewalTime: "2020-01-01T00:00:00Z"}`: "was due for renewal at 2020-01-01T00:00:00Z",
		`{conditions: [{type: Ready, status: "True"}], renewalTime: "2120-01-01T00:00:00Z"}`: "",
	} {
		var parsed certmanagerv1.CertificateStatus
		g.Expect(yaml.UnmarshalStrict([]byte(status), &parsed)).To(Succeed())
		g.Expect(certificateFault(parsed)).To(Equal(want))
	}
}
