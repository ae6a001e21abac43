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

func TestOnlyARequestThatHoldsUpACertificateCountsAsUnapproved(t *testing.T) {
	g := NewWithT(t)
	var (
		certificates []certmanagerv1.Certificate
		requests     []certmanagerv1.CertificateRequest
	)
	g.Expect(yaml.UnmarshalStrict([]byte(`
- {metadata: {uid: issued}, status: {conditions: [{type: Ready, status: "True"}]}}
- {metadata: {uid: waiting}, status: {conditions: [{type: Ready, status: "False"}]}}`), &certificates)).To(Succeed())
	g.Expect(yaml.UnmarshalStrict([]byte(`
- {metadata: {name: of-a-spoke}}
- {metadata: {name: just-renewing, ownerReferences: [{uid: issued, controller: true}]}}
- {metadata: {name: approved, ownerReferences: [{uid: waiting, controller: true}]}, status: {conditions: [{type: Approved, status: "True"}]}}
- {metadata: {name: ignored, ownerReferences: [{uid: waiting, controller: true}]}}`), &requests)).To(Succeed())
	g.Expect(firstUnapproved(requests, certificates)).To(HaveField("Name", "ignored"))
	g.Expect(firstUnapproved(requests[:3], certificates)).To(BeNil())
}
