// Package guest is a scripted spoke for Ginkgo specs. It speaks the wire protocol to a
// lab's real gateway, and has no cluster behind it. What goes wrong in it fails the spec.
package guest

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
	corev1 "k8s.io/api/core/v1"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/e2e/lab"
	. "github.com/hubward/hubward/e2e/spec"
	"github.com/hubward/hubward/internal/names"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

// GatewayName is always in the gateway's certificate.
const GatewayName = "hubward-gateway." + lab.HubNamespace + ".svc"

// Guest is one scripted spoke. Like a spoke of an earlier release, it gives no hint of
// the CAs that it trusts.
type Guest struct {
	// Name is the cluster's, and Process is the ID in its Hello.
	Name, Process string

	// Roots are the CAs that it trusts.
	Roots *x509.CertPool

	// Pair has its key, and its certificate once it has enrolled.
	Pair tls.Certificate

	address string
}

// New returns a guest with a new key. When the spec ends, the Spoke of that name is deleted.
func New(ctx context.Context, hub *lab.Cluster, name string) *Guest {
	GinkgoHelper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	Expect(err).NotTo(HaveOccurred())
	g := With(ctx, hub, name, tls.Certificate{PrivateKey: key})
	DeferCleanup(func(ctx context.Context) { Remove(ctx, hub, g.Spoke()) })
	return g
}

// With returns a guest that has this key and certificate.
func With(ctx context.Context, hub *lab.Cluster, name string, pair tls.Certificate) *Guest {
	GinkgoHelper()
	g := &Guest{Name: name, Process: rand.Text(), Roots: x509.NewCertPool(), Pair: pair, address: hub.GatewayAddress()}
	serving := Get(ctx, hub, &corev1.Secret{ObjectMeta: In(lab.HubNamespace, names.GatewaySecret)})
	Expect(g.Roots.AppendCertsFromPEM(serving.Data["ca.crt"])).To(BeTrue())
	return g
}

// Enrolled returns a New guest that has enrolled with a join token.
func Enrolled(ctx context.Context, hub *lab.Cluster, name, token string) *Guest {
	GinkgoHelper()
	g := New(ctx, hub, name)
	Eventually(ctx, g.Enroll).WithArguments(token).Should(Succeed())
	return g
}

// Spoke returns a Spoke that has nothing but the guest's name.
func (g *Guest) Spoke() *hubv1.Spoke { return &hubv1.Spoke{ObjectMeta: Named(g.Name)} }

// At returns the same guest, dialling another address.
func (g *Guest) At(address string) *Guest {
	moved := *g
	moved.address = address
	return &moved
}

// Dial returns a connection that lasts until ctx ends. Its window is fixed, so a guest
// that does not read soon holds up the hub's sends.
func (g *Guest) Dial(ctx context.Context, changes ...func(*tls.Config)) *grpc.ClientConn {
	GinkgoHelper()
	config := &tls.Config{RootCAs: g.Roots, ServerName: GatewayName}
	if g.Pair.Certificate != nil {
		config.Certificates = []tls.Certificate{g.Pair}
	}
	for _, change := range changes {
		change(config)
	}
	conn, err := grpc.NewClient("passthrough:///"+g.address, grpc.WithTransportCredentials(credentials.NewTLS(config)), grpc.WithStaticStreamWindowSize(64<<10))
	Expect(err).NotTo(HaveOccurred())
	context.AfterFunc(ctx, func() { conn.Close() })
	return conn
}

// CSR returns a request for the guest's name and key, as PEM.
func (g *Guest) CSR(changes ...func(*x509.CertificateRequest)) []byte {
	GinkgoHelper()
	template := &x509.CertificateRequest{Subject: pkix.Name{CommonName: g.Name}}
	for _, change := range changes {
		change(template)
	}
	der, err := x509.CreateCertificateRequest(rand.Reader, template, g.Pair.PrivateKey)
	Expect(err).NotTo(HaveOccurred())
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: der})
}

// Enroll asks for a certificate. The token may be empty once the hub has pinned the key.
func (g *Guest) Enroll(ctx context.Context, token string) error {
	return g.Request(ctx, token, g.CSR())
}

// Request is Enroll with any CSR.
func (g *Guest) Request(ctx context.Context, token string, csr []byte) error {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	issued, err := linkv1.NewEnrollmentServiceClient(g.Dial(ctx)).Enroll(ctx, &linkv1.EnrollRequest{Csr: csr, Token: token})
	if err == nil {
		block, _ := pem.Decode(issued.GetCertificate())
		g.Pair.Certificate = [][]byte{block.Bytes}
		g.Roots.AppendCertsFromPEM(issued.GetCa())
	}
	return err
}

// BeRefused matches a gRPC error that has this code, and the reason in its message.
func BeRefused(code codes.Code, reason string) types.GomegaMatcher {
	return And(MatchError(ContainSubstring(reason)), WithTransform(status.Code, Equal(code)))
}
