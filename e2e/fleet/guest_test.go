package fleet_test

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"slices"
	"sync"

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
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

// gatewayName is always in the gateway's certificate.
const gatewayName = "hubward-gateway." + lab.HubNamespace + ".svc"

// guest is a scripted spoke: it speaks the wire protocol to the lab's real
// gateway, and has no cluster behind it.
type guest struct {
	name        string
	process     string
	key         *ecdsa.PrivateKey
	roots       *x509.CertPool
	certificate []byte
}

// newGuest makes a key. When the spec ends, the Spoke of that name is deleted.
func newGuest(ctx context.Context, name string) *guest {
	GinkgoHelper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	Expect(err).NotTo(HaveOccurred())
	g := &guest{name: name, process: rand.Text(), key: key, roots: x509.NewCertPool()}
	serving := Get(ctx, hub, &corev1.Secret{ObjectMeta: In(lab.HubNamespace, "hubward-gateway-tls")})
	Expect(g.roots.AppendCertsFromPEM(serving.Data["ca.crt"])).To(BeTrue())
	DeferCleanup(func(ctx context.Context) { Remove(ctx, hub, g.spoke()) })
	return g
}

// enrolledGuest has a certificate.
func enrolledGuest(ctx context.Context, name string) *guest {
	GinkgoHelper()
	token, err := hub.CreateToken(ctx, name, nil)
	Expect(err).NotTo(HaveOccurred())
	g := newGuest(ctx, name)
	Eventually(ctx, g.enroll).WithArguments(token.Token).Should(Succeed())
	return g
}

func (g *guest) spoke() *hubv1.Spoke { return &hubv1.Spoke{ObjectMeta: Named(g.name)} }

func (g *guest) dial(change ...func(*tls.Config)) *grpc.ClientConn {
	GinkgoHelper()
	return g.dialAt(hub.GatewayAddress(), change...)
}

func (g *guest) dialAt(address string, change ...func(*tls.Config)) *grpc.ClientConn {
	GinkgoHelper()
	config := &tls.Config{RootCAs: g.roots, ServerName: gatewayName}
	if g.certificate != nil {
		config.Certificates = []tls.Certificate{{Certificate: [][]byte{g.certificate}, PrivateKey: g.key}}
	}
	for _, f := range change {
		f(config)
	}
	conn, err := grpc.NewClient("passthrough:///"+address, grpc.WithTransportCredentials(credentials.NewTLS(config)))
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(conn.Close)
	return conn
}

func (g *guest) enroll(ctx context.Context, token string) error {
	return g.request(ctx, token, &x509.CertificateRequest{Subject: pkix.Name{CommonName: g.name}})
}

func (g *guest) request(ctx context.Context, token string, template *x509.CertificateRequest) error {
	GinkgoHelper()
	der, err := x509.CreateCertificateRequest(rand.Reader, template, g.key)
	Expect(err).NotTo(HaveOccurred())
	csr := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: der})
	issued, err := linkv1.NewEnrollmentServiceClient(g.dial()).Enroll(ctx, &linkv1.EnrollRequest{Csr: csr, Token: token})
	if err == nil {
		block, _ := pem.Decode(issued.GetCertificate())
		g.certificate = block.Bytes
	}
	return err
}

// open returns a stream that the hub has welcomed, or the hub's refusal.
func (g *guest) open(ctx context.Context, inventory ...*linkv1.Holding) (linkv1.LinkService_SyncClient, error) {
	stream, err := linkv1.NewLinkServiceClient(g.dial()).Sync(ctx)
	if err != nil {
		return nil, err
	}
	// Recv says why a Send failed.
	_ = stream.Send(&linkv1.SyncRequest{Body: &linkv1.SyncRequest_Hello{Hello: &linkv1.Hello{ProtocolVersion: 1, ProcessId: g.process}}})
	_ = stream.Send(&linkv1.SyncRequest{Body: &linkv1.SyncRequest_Report{Report: &linkv1.Report{Holdings: inventory, InventoryComplete: true}}})
	if _, err := stream.Recv(); err != nil {
		return nil, err
	}
	return stream, nil
}

// inbox is what a stream has brought so far.
type inbox struct {
	mu                sync.Mutex
	applies, removals []string
	err               error
}

// listen opens a stream, and collects what it brings until ctx ends.
func (g *guest) listen(ctx context.Context, inventory ...*linkv1.Holding) *inbox {
	GinkgoHelper()
	stream, err := g.open(ctx, inventory...)
	Expect(err).NotTo(HaveOccurred())
	box := &inbox{}
	go func() {
		for box.add(stream.Recv()) {
		}
	}()
	return box
}

func (b *inbox) add(message *linkv1.SyncResponse, err error) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if apply := message.GetApply(); apply != nil {
		b.applies = append(b.applies, apply.GetKey().GetName())
	}
	if withdraw := message.GetWithdraw(); withdraw != nil {
		b.removals = append(b.removals, withdraw.GetKey().GetName())
	}
	b.err = err
	return err == nil
}

func (b *inbox) applied() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.applies)
}

func (b *inbox) withdrawn() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.removals)
}

// ended returns nil while the stream is open.
func (b *inbox) ended() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.err
}

func failing(name, message string) *linkv1.Holding {
	return &linkv1.Holding{
		Key: &linkv1.ObjectKey{Kind: "RegistryConfig", Name: name}, Hash: 1,
		State: linkv1.State_STATE_FAILED, Causes: []*linkv1.Cause{{Reason: "Scripted", Message: message}},
	}
}

func beRefused(code codes.Code, reason string) types.GomegaMatcher {
	return And(MatchError(ContainSubstring(reason)), WithTransform(status.Code, Equal(code)))
}
