package faults_test

import (
	"crypto/tls"
	"encoding/json"
	"net"
	"slices"
	"sync"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"

	"github.com/hubward/hubward/e2e/lab"
	"github.com/hubward/hubward/internal/wire"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

// newerHub is a scripted hub of a later release. It sends its objects, and notes
// what the spoke makes of them.
type newerHub struct {
	linkv1.UnimplementedLinkServiceServer

	applies []*linkv1.Apply

	mu   sync.Mutex
	held map[string]*linkv1.ObjectStatus
}

func (h *newerHub) Sync(stream linkv1.LinkService_SyncServer) error {
	// The empty message is what one of an unknown type looks like.
	script := []*linkv1.SyncResponse{{Body: &linkv1.SyncResponse_Welcome{Welcome: &linkv1.Welcome{ProtocolVersion: wire.Version}}}, {}}
	for _, apply := range h.applies {
		script = append(script, &linkv1.SyncResponse{Body: &linkv1.SyncResponse_Apply{Apply: apply}})
	}
	for _, message := range append(script, &linkv1.SyncResponse{Body: &linkv1.SyncResponse_Answered{Answered: &linkv1.Answered{}}}) {
		if err := stream.Send(message); err != nil {
			return err
		}
	}
	for {
		message, err := stream.Recv()
		if err != nil {
			return err
		}
		h.mu.Lock()
		for _, status := range message.GetReport().GetObjects() {
			h.held[status.GetKey().GetName()] = status
		}
		h.mu.Unlock()
	}
}

func (h *newerHub) status(name string) *linkv1.ObjectStatus {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.held[name]
}

var _ = Describe("A hub that is newer than its spoke", func() {
	It("hears that a kind or field needs an upgrade, while the rest works", func(ctx SpecContext) {
		known, err := json.Marshal(mirrorSpec("newer"))
		Expect(err).NotTo(HaveOccurred())
		newer := &newerHub{held: map[string]*linkv1.ObjectStatus{}, applies: []*linkv1.Apply{
			{Key: &linkv1.ObjectKey{Kind: "Teleporter", Name: "new-kind"}, Hash: 1, Spec: []byte(`{}`)},
			{Key: configKey("new-field"), Hash: 2, Spec: []byte(`{"registries":[{"name":"quay.io","warp":9}]}`)},
			{Key: configKey("known"), Hash: 3, Spec: known},
		}}
		secret := must(ctx, gatewaySecret()).Data
		pair, err := tls.X509KeyPair(slices.Concat(secret["tls.crt"], secret["ca.crt"]), secret["tls.key"])
		Expect(err).NotTo(HaveOccurred())
		server := grpc.NewServer(grpc.Creds(credentials.NewServerTLSFromCert(&pair)))
		linkv1.RegisterLinkServiceServer(server, newer)
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		Expect(err).NotTo(HaveOccurred())
		go func() { GinkgoWriter.Println("the newer hub ended:", server.Serve(listener)) }()
		DeferCleanup(server.Stop)

		place(ctx, "known", edge.Name)
		Eventually(ctx, policyNamed("known")).Should(beReady)
		redirect(ctx, lab.Values{"hub.address": listener.Addr().String()})
		needUpgradeFor := func(what string) OmegaMatcher {
			return And(HaveField("GetState()", linkv1.State_STATE_FAILED),
				HaveField("GetCauses()", ContainElement(HaveField("Message", And(ContainSubstring(what), ContainSubstring("upgrade its chart"))))))
		}
		Eventually(newer.status).WithArguments("new-kind").Should(needUpgradeFor("Teleporter"))
		Eventually(newer.status).WithArguments("new-field").Should(needUpgradeFor("warp"))
		Eventually(newer.status).WithArguments("known").Should(And(HaveField("GetHash()", uint64(3)), HaveField("GetState()", linkv1.State_STATE_READY)))
		Expect(must(ctx, configNamed("known")).Spec.Registries).To(Equal(mirrorSpec("newer").Registries))
		Expect(gone(configNamed("new-field"))(ctx)).To(BeTrue())
	})
})
