package fleet_test

import (
	"context"
	"crypto/ecdh"
	"crypto/rand"
	"fmt"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/durationpb"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/e2e/guest"
	. "github.com/hubward/hubward/e2e/spec"
	"github.com/hubward/hubward/internal/wire"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

func marketOf(ctx context.Context, g *guest.Guest) linkv1.MarketServiceClient {
	return linkv1.NewMarketServiceClient(g.Dial(ctx))
}

// halfACPU is a purchase from one of us's Flavors.
func halfACPU(f *spokev1.Flavor) *linkv1.ReserveRequest {
	key, err := ecdh.X25519().GenerateKey(rand.Reader)
	Expect(err).NotTo(HaveOccurred())
	return &linkv1.ReserveRequest{
		Namespace: "default", Name: "scripted", Uid: rand.Text(), Provider: "us", Flavor: f.Name, Purchase: true,
		Resources: map[string]int64{"cpu": 500, "memory": 512 << 20, "pods": 5}, Price: &linkv1.Price{Amount: "0.03", Currency: "EUR", PeriodSeconds: 3600},
		HoldFor: durationpb.New(time.Minute), Duration: durationpb.New(time.Hour), BuyerKey: key.PublicKey().Bytes(),
	}
}

var _ = Describe("Market: scripted spokes", func() {
	It("20 buyers that race for 8 slots through two gateways end with exactly 8 contracts", func(ctx SpecContext) {
		f := offer(ctx, us, flavor("contested"))
		secret := rand.Text()
		Create(ctx, hub, &hubv1.JoinToken{ObjectMeta: Named("buyers"), Spec: hubv1.JoinTokenSpec{
			SecretSHA256: wire.TokenHash(secret), ExpiresAt: metav1.NewTime(time.Now().Add(time.Hour)), MaxUses: 20, Names: []string{"buyer-*"},
		}})

		var buyers []func() error
		for i := range 20 {
			g := guest.New(ctx, hub, fmt.Sprint("buyer-", i))
			Eventually(ctx, g.Enroll).WithArguments(secret).Should(Succeed())
			pod, err := hub.Hub().Replica(i % 2).Pod()
			Expect(err).NotTo(HaveOccurred())
			gateway, request := linkv1.NewMarketServiceClient(g.At(pod.Addresses["gateway"]).Dial(ctx)), halfACPU(f)
			Eventually(ctx, func() (*linkv1.FindResponse, error) { return gateway.Find(ctx, &linkv1.FindRequest{Limit: 1}) }).Should(HaveField("Offers", HaveLen(1)))
			buyers = append(buyers, func() error {
				// Twice, as after a lost reply.
				if _, err := gateway.Reserve(ctx, request); err != nil {
					return err
				}
				_, err := gateway.Reserve(ctx, request)
				return err
			})
		}
		DeferCleanup(func(ctx context.Context) {
			contracts, err := contractsFor(f)(ctx)
			Expect(err).NotTo(HaveOccurred())
			for _, contract := range contracts {
				Expect(hub.Client.Delete(ctx, &contract)).To(Succeed())
			}
		})

		var race errgroup.Group
		for _, buy := range buyers {
			race.Go(buy)
		}
		Expect(race.Wait()).To(Succeed())
		Eventually(ctx, contractsFor(f)).Should(WithTransform(func(contracts []hubv1.Contract) map[spokev1.ContractPhase]int {
			phases := map[spokev1.ContractPhase]int{}
			for _, contract := range contracts {
				phases[contract.Status.Phase]++
			}
			return phases
		}, Equal(map[spokev1.ContractPhase]int{spokev1.ContractActive: 8, spokev1.ContractRefused: 12})))
		Expect(liveAllocations(us)(ctx)).To(HaveLen(8))
	})

	It("cannot read, buy, answer or end anything in another's name", func(ctx SpecContext) {
		f, closed := offer(ctx, us, flavor("guarded")), flavor("for-eu")
		closed.Spec.BuyerSelector, closed.Spec.Price = selecting("region", "eu"), euros("9")
		offer(ctx, us, closed)
		s := buy(ctx, solver("honest", "cpu=1 memory=1Gi"))
		name, theirs := s.Status.Contract, Get(ctx, hub, contractOf(s.Status.Purchase))
		g := enrolledGuest(ctx, "nosy")
		market := marketOf(ctx, g)
		Eventually(ctx, func() (*linkv1.FindResponse, error) { return market.Find(ctx, &linkv1.FindRequest{Limit: 10}) }).
			Should(HaveField("Offers", ConsistOf(And(HaveField("Flavor", f.Name), HaveField("BuyerSelector", "")))))

		unknown := guest.BeRefused(codes.NotFound, "no party")
		ended := &linkv1.Grant{Phase: linkv1.ContractPhase_CONTRACT_PHASE_ENDED, Reason: "Because"}
		Expect(market.GetContract(ctx, &linkv1.GetContractRequest{Name: name})).Error().To(unknown)
		Expect(market.GetContract(ctx, &linkv1.GetContractRequest{Name: "../spokes/eu"})).Error().To(unknown)
		Expect(market.End(ctx, &linkv1.EndRequest{Name: name})).Error().To(unknown)
		Expect(market.Answer(ctx, &linkv1.AnswerRequest{Name: name, Grant: ended})).Error().To(unknown)
		Expect(market.Reserve(ctx, halfACPU(closed))).Error().To(guest.BeRefused(codes.FailedPrecondition, "no longer offers"))
		notices, err := market.Watch(ctx, &linkv1.WatchRequest{})
		Expect(err).NotTo(HaveOccurred())
		Expect(notices.Recv()).To(And(HaveField("Purchases", BeEmpty()), HaveField("Sales", BeEmpty())))

		By("naming the other's Reservation, which makes a contract of its own")
		r, request := Get(ctx, eu, reservationOf(s)), halfACPU(f)
		request.Name, request.Uid, request.Price = r.Name, string(r.UID), nil
		Expect(market.Reserve(ctx, request)).To(HaveField("Contract.Buyer", "nosy"))
		notice, err := notices.Recv()
		Expect(err).NotTo(HaveOccurred())
		own := &hubv1.Contract{ObjectMeta: Named(notice.GetPurchases()[0])}
		Eventually(ctx, Fetch(hub, own)).Should(beUnready("PriceChanged", "0.03 EUR"))
		Expect(market.Answer(ctx, &linkv1.AnswerRequest{Name: own.Name, Grant: ended})).Error().To(unknown)

		By("claiming to resume a contract for an offer that is closed to it")
		request = halfACPU(closed)
		request.Resume = &linkv1.Resumption{}
		Expect(market.Reserve(ctx, request)).Error().NotTo(HaveOccurred())
		Eventually(ctx, contractsFor(closed)).Should(ConsistOf(Have("Status.Phase", spokev1.ContractRefused)))

		Expect(Get(ctx, hub, theirs)).To(Have("ResourceVersion", theirs.ResourceVersion))
		Expect(marketOf(ctx, guest.New(ctx, hub, "stranger")).Find(ctx, &linkv1.FindRequest{Limit: 1})).Error().To(guest.BeRefused(codes.Unauthenticated, "client certificate"))
	})

	It("can offer only in their own name and within the limits", func(ctx SpecContext) {
		g := enrolledGuest(ctx, "boaster")
		stream := g.Connect(ctx)
		offers := &linkv1.Offers{Offers: []*linkv1.Offer{
			{Flavor: "Not a name"},
			{Flavor: "negative", Available: map[string]int64{"cpu": -1}},
			{Flavor: "wordy", BuyerSelector: strings.Repeat("a,", 1000) + "a"},
		}}
		for i := range 100 {
			offers.Offers = append(offers.Offers, &linkv1.Offer{Provider: "us", Flavor: fmt.Sprint("f", i)})
		}
		Expect(stream.Send(&linkv1.SyncRequest{Body: &linkv1.SyncRequest_Report{Report: &linkv1.Report{Offers: offers}}})).To(Succeed())
		Eventually(ctx, Fetch(hub, &hubv1.SpokeReport{ObjectMeta: Named(g.Name)})).Should(Have("Offers", And(
			HaveLen(29), HaveEach(And(HaveField("Provider", g.Name), HaveField("Flavor", HavePrefix("f")))),
		)))
	})
})
