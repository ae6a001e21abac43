package fleet_test

import (
	"context"
	"crypto"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"strings"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"google.golang.org/grpc/codes"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/e2e/guest"
	"github.com/hubward/hubward/e2e/lab"
	. "github.com/hubward/hubward/e2e/spec"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

// declareToken makes a JoinToken as Git would, and returns its secret.
func declareToken(ctx context.Context, spec hubv1.JoinTokenSpec) string {
	GinkgoHelper()
	secret := rand.Text()
	spec.SecretSHA256 = fmt.Sprintf("%x", sha256.Sum256([]byte(secret)))
	if spec.ExpiresAt.IsZero() {
		spec.ExpiresAt = metav1.NewTime(time.Now().Add(time.Hour))
	}
	Create(ctx, hub, &hubv1.JoinToken{ObjectMeta: metav1.ObjectMeta{GenerateName: "declared-"}, Spec: spec})
	return secret
}

var beConnected = haveCondition("Connected", metav1.ConditionTrue, "Streaming")

var _ = Describe("Enrolment", func() {
	It("adopts a Spoke, issues a certificate for client use only, and may be repeated by the same key", func(ctx SpecContext) {
		g := guest.New(ctx, hub, "store-1")
		manifest := "apiVersion: hub.hubward.dev/v1alpha1\nkind: Spoke\nmetadata: {name: store-1, labels: {tier: gold}}"
		Expect(hub.Apply(ctx, manifest)).To(Succeed())
		Eventually(ctx, Fetch(hub, g.Spoke())).Should(haveCondition("Connected", metav1.ConditionFalse, "NotEnrolled"))

		token := declareToken(ctx, hubv1.JoinTokenSpec{Names: []string{"store-*"}, Labels: map[string]hubv1.LabelValue{"tier": "edge", "kind": "store"}})
		Eventually(ctx, g.Enroll).WithArguments(token).Should(Succeed())
		Expect(g.Enroll(ctx, token)).To(Succeed())
		Expect(Get(ctx, hub, g.Spoke()).Labels).To(Equal(map[string]string{"tier": "gold", "kind": "store"}))
		Expect(x509.ParseCertificate(g.Pair.Certificate[0])).To(And(
			HaveField("Subject.String()", "CN=store-1"), HaveField("DNSNames", BeEmpty()), HaveField("IsCA", false),
			HaveField("ExtKeyUsage", ConsistOf(x509.ExtKeyUsageClientAuth)),
		))
		Expect(hub.Kubectl(ctx, "get", "certificaterequests", "-A", "-o", "name")).NotTo(ContainSubstring("store-1"))

		By("applying the Spoke again, which leaves its key pinned")
		Expect(hub.Apply(ctx, manifest)).To(Succeed())
		g.Connect(ctx)
		Eventually(ctx, Fetch(hub, g.Spoke())).Should(beConnected)
	})

	It("refuses a wrong, used or expired token, and a name that the token does not allow", func(ctx SpecContext) {
		first, second := guest.New(ctx, hub, "shop-1"), guest.New(ctx, hub, "shop-2")
		Expect(first.Enroll(ctx, "")).To(guest.BeRefused(codes.Unauthenticated, "no join token was given"))
		Expect(first.Enroll(ctx, "guess")).To(guest.BeRefused(codes.Unauthenticated, "matches no JoinToken"))

		expired := declareToken(ctx, hubv1.JoinTokenSpec{Names: []string{"shop-*"}, ExpiresAt: metav1.NewTime(time.Now().Add(-time.Minute))})
		Eventually(ctx, first.Enroll).WithArguments(expired).Should(guest.BeRefused(codes.PermissionDenied, "expired at"))
		other := declareToken(ctx, hubv1.JoinTokenSpec{Names: []string{"depot-*"}})
		Eventually(ctx, first.Enroll).WithArguments(other).Should(guest.BeRefused(codes.PermissionDenied, `does not allow the name "shop-1"`))
		Expect(Fetch(hub, first.Spoke())(ctx)).To(BeNil())

		single := declareToken(ctx, hubv1.JoinTokenSpec{Names: []string{"shop-*"}})
		Eventually(ctx, first.Enroll).WithArguments(single).Should(Succeed())
		Eventually(ctx, second.Enroll).WithArguments(single).Should(guest.BeRefused(codes.PermissionDenied, "used up"))
		Expect(Fetch(hub, second.Spoke())(ctx)).To(BeNil())
	})

	It("admits exactly maxUses of the clusters that race for a token, across replicas", func(ctx SpecContext) {
		token := declareToken(ctx, hubv1.JoinTokenSpec{Names: []string{"racer-*"}, MaxUses: 3})
		var race sync.WaitGroup
		for i := range 8 {
			g := guest.New(ctx, hub, fmt.Sprint("racer-", i))
			race.Go(func() {
				defer GinkgoRecover()
				Eventually(ctx, g.Enroll).WithArguments(token).Should(Or(Succeed(), MatchError(ContainSubstring("used up"))))
			})
		}
		race.Wait()
		Expect(hub.Kubectl(ctx, "get", "spokes", "-o", "name")).To(WithTransform(func(names string) int { return strings.Count(names, "racer-") }, Equal(3)))
	})

	It("refuses a request for more than a name", func(ctx SpecContext) {
		g, token := guest.New(ctx, hub, "greedy"), declareToken(ctx, hubv1.JoinTokenSpec{Names: []string{"*"}})
		Expect(g.Request(ctx, token, g.CSR(func(r *x509.CertificateRequest) { r.Subject.Organization = []string{"system:masters"} }))).
			To(guest.BeRefused(codes.InvalidArgument, "subject"))
		Expect(g.Request(ctx, token, g.CSR(func(r *x509.CertificateRequest) { r.DNSNames = []string{"hub.example.com"} }))).
			To(guest.BeRefused(codes.InvalidArgument, "alternative names"))
	})

	It("changes a pinned key only with a token that says replace, and only while disconnected", func(ctx SpecContext) {
		old := enrolledGuest(ctx, strings.Repeat("n", 253))
		rebuilt := guest.New(ctx, hub, old.Name)
		Expect(hub.Hubward(ctx, "token", "create", old.Name)).Error().To(MatchError(ContainSubstring("--replace")))
		plain := declareToken(ctx, hubv1.JoinTokenSpec{Names: []string{old.Name}})
		Eventually(ctx, rebuilt.Enroll).WithArguments(plain).Should(guest.BeRefused(codes.AlreadyExists, "has enrolled with another key"))

		streaming, hangUp := context.WithCancel(ctx)
		defer hangUp()
		old.Connect(streaming)
		Eventually(ctx, Fetch(hub, old.Spoke())).Should(beConnected)
		replacing := declareToken(ctx, hubv1.JoinTokenSpec{Names: []string{old.Name}, Replace: true})
		Eventually(ctx, rebuilt.Enroll).WithArguments(replacing).Should(guest.BeRefused(codes.AlreadyExists, "is connected"))

		hangUp()
		Eventually(ctx, rebuilt.Enroll).WithArguments(replacing).Should(Succeed())
		Expect(old.Greet(ctx).Recv()).Error().To(guest.BeRefused(codes.PermissionDenied, "not the one pinned"))
		Expect(rebuilt.Greet(ctx).Recv()).Error().NotTo(HaveOccurred())
	})

	It("prints a command that has everything, and stores only the token's hash", func(ctx SpecContext) {
		printed, err := hub.Hubward(ctx, "token", "create", "printed", "--label", "region=ap")
		Expect(err).NotTo(HaveOccurred())
		Expect(printed).To(MatchRegexp(`(?s)^helm install .*clusterName=printed .*hub.address=` + hub.GatewayAddress() + ` .*hub.caPin=sha256:[0-9a-f]{64} .*token=\S+\n$`))
		_, secret, _ := strings.Cut(strings.TrimSpace(printed), "token=")
		Expect(hub.Kubectl(ctx, "get", "jointokens", "-o", "yaml")).To(And(ContainSubstring("region: ap"), Not(ContainSubstring(secret))))

		Expect(hub.Hubward(ctx, "token", "create", "Bad_Name")).Error().To(MatchError(ContainSubstring("cannot name a cluster")))
		Expect(hub.Hubward(ctx, "token", "create", "ok", "--label", "region")).Error().To(MatchError(ContainSubstring("must be key=value")))
		Expect(eu.Hubward(ctx, "token", "create", "ok")).Error().To(MatchError(ContainSubstring("is not a hub")))
	})
})

var _ = Describe("A stream", func() {
	It("needs a client certificate from the hub's CA, and TLS 1.3", func(ctx SpecContext) {
		g := enrolledGuest(ctx, "careful")
		_, err := linkv1.NewLinkServiceClient(g.Dial(ctx, func(c *tls.Config) { c.MaxVersion = tls.VersionTLS12 })).Sync(ctx)
		Expect(err).To(guest.BeRefused(codes.Unavailable, "protocol version"))

		g.Pair.Certificate = nil
		Expect(g.Greet(ctx).Recv()).Error().To(guest.BeRefused(codes.Unauthenticated, "a client certificate is required"))

		By("presenting the right name and key, signed by another CA")
		forged := &x509.Certificate{
			Subject: pkix.Name{CommonName: g.Name}, NotAfter: time.Now().Add(time.Hour), ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
		}
		key := g.Pair.PrivateKey.(crypto.Signer)
		selfSigned, err := x509.CreateCertificate(rand.Reader, forged, forged, key.Public(), key)
		Expect(err).NotTo(HaveOccurred())
		g.Pair.Certificate = [][]byte{selfSigned}
		Expect(g.Greet(ctx).Recv()).Error().To(guest.BeRefused(codes.Unauthenticated, "not issued by this hub's CA"))
	})

	It("is cut when its Spoke is revoked or deleted", func(ctx SpecContext) {
		g := enrolledGuest(ctx, "doomed")
		received := g.Connect(ctx)
		Edit(ctx, hub, g.Spoke(), func(s *hubv1.Spoke) { s.Spec.Revoked = true })
		Eventually(received.Ended).Should(guest.BeRefused(codes.PermissionDenied, "revoked"))
		Expect(g.Enroll(ctx, "")).To(guest.BeRefused(codes.PermissionDenied, "revoked"))

		Edit(ctx, hub, g.Spoke(), func(s *hubv1.Spoke) { s.Spec.Revoked = false })
		received = g.Connect(ctx)
		Remove(ctx, hub, g.Spoke())
		Eventually(received.Ended).Should(guest.BeRefused(codes.PermissionDenied, "no Spoke"))
		Eventually(ctx, Fetch(hub, &hubv1.SpokeReport{ObjectMeta: Named(g.Name)})).Should(BeNil())
	})

	It("gives way to a newer one of its process, but not to a clone", func(ctx SpecContext) {
		g := enrolledGuest(ctx, "twin")
		first := g.Connect(ctx)
		Eventually(ctx, Fetch(hub, g.Spoke())).Should(beConnected)
		since := time.Now()
		second := g.Connect(ctx)
		Eventually(first.Ended).Should(guest.BeRefused(codes.Aborted, "newer stream"))

		clone := *g
		clone.Process = "another"
		for range 4 { // The lab's Service takes the replicas in turn.
			Expect(clone.Greet(ctx).Recv()).Error().To(guest.BeRefused(codes.Unavailable, "another process"))
		}
		Expect(second.Ended()).To(Succeed())
		Expect(hub.WritesSince(since, lab.HubUser)).NotTo(ContainElement(And(HaveField("Resource", "spokes/status"), HaveField("Name", g.Name))))
	})

	It("that stays away has its Spoke deleted after expireAfterDisconnected", func(ctx SpecContext) {
		g := enrolledGuest(ctx, "mayfly")
		g.Connect(ctx)
		Edit(ctx, hub, g.Spoke(), func(s *hubv1.Spoke) { s.Spec.ExpireAfterDisconnected = &metav1.Duration{Duration: time.Second} })
		Consistently(ctx, Fetch(hub, g.Spoke()), 2*time.Second).ShouldNot(BeNil())

		By("not counting the time for which it was revoked")
		Edit(ctx, hub, g.Spoke(), func(s *hubv1.Spoke) { s.Spec.Revoked, s.Spec.ExpireAfterDisconnected.Duration = true, 4*time.Second })
		Eventually(ctx, Fetch(hub, &hubv1.SpokeReport{ObjectMeta: Named(g.Name)})).Should(Have("Stream.ClosedAt", Not(BeNil())))
		Edit(ctx, hub, g.Spoke(), func(s *hubv1.Spoke) { s.Spec.Revoked = false })
		Consistently(ctx, Fetch(hub, g.Spoke()), time.Second).ShouldNot(BeNil())
		Eventually(ctx, Fetch(hub, g.Spoke())).Should(BeNil())
	})
})
