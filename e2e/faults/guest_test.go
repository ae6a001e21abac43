package faults_test

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/status"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/e2e/lab"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

// gatewayName is always in the gateway's certificate.
const gatewayName = "hubward-gateway." + lab.HubNamespace + ".svc"

// guest is a scripted spoke. Like one of an earlier release, it gives no hint of
// the CAs that it trusts.
type guest struct {
	name, process, address string
	roots                  *x509.CertPool
	pair                   tls.Certificate
}

// newGuest makes a key. When the spec ends, the Spoke of that name is deleted.
func newGuest(ctx context.Context, name string) guest {
	GinkgoHelper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(discard, &hubv1.Spoke{ObjectMeta: metav1.ObjectMeta{Name: name}})
	return guestWith(ctx, name, tls.Certificate{PrivateKey: key})
}

func guestWith(ctx context.Context, name string, pair tls.Certificate) guest {
	GinkgoHelper()
	g := guest{name: name, process: rand.Text(), address: hub.GatewayAddress(), roots: x509.NewCertPool(), pair: pair}
	Expect(g.roots.AppendCertsFromPEM(must(ctx, gatewaySecret()).Data["ca.crt"])).To(BeTrue())
	return g
}

// enrolledGuest has a certificate.
func enrolledGuest(ctx context.Context, name string) guest {
	GinkgoHelper()
	_, secret := declareToken(ctx, name, 1)
	g := newGuest(ctx, name)
	Eventually(ctx, g.enroll).WithArguments(secret).Should(Succeed())
	return g
}

// at returns the same guest, dialling another address.
func (g *guest) at(address string) *guest {
	moved := *g
	moved.address = address
	return &moved
}

// dial returns a connection that lasts until ctx ends.
func (g *guest) dial(ctx context.Context) *grpc.ClientConn {
	GinkgoHelper()
	config := &tls.Config{RootCAs: g.roots, ServerName: gatewayName}
	if g.pair.Certificate != nil {
		config.Certificates = []tls.Certificate{g.pair}
	}
	conn, err := grpc.NewClient("passthrough:///"+g.address, grpc.WithTransportCredentials(credentials.NewTLS(config)), grpc.WithStaticStreamWindowSize(64<<10))
	Expect(err).NotTo(HaveOccurred())
	context.AfterFunc(ctx, func() { conn.Close() })
	return conn
}

func (g *guest) csr() []byte {
	GinkgoHelper()
	der, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{Subject: pkix.Name{CommonName: g.name}}, g.pair.PrivateKey)
	Expect(err).NotTo(HaveOccurred())
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: der})
}

func (g *guest) enroll(ctx context.Context, token string) error {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	issued, err := linkv1.NewEnrollmentServiceClient(g.dial(ctx)).Enroll(ctx, &linkv1.EnrollRequest{Csr: g.csr(), Token: token})
	if err == nil {
		block, _ := pem.Decode(issued.GetCertificate())
		g.pair.Certificate = [][]byte{block.Bytes}
		g.roots.AppendCertsFromPEM(issued.GetCa())
	}
	return err
}

func beRefused(code codes.Code, reason string) types.GomegaMatcher {
	return And(MatchError(ContainSubstring(reason)), WithTransform(status.Code, Equal(code)))
}
