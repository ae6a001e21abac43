package discovery

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/market"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

var buyer = &hubv1.Spoke{ObjectMeta: metav1.ObjectMeta{Name: "buyer", Labels: map[string]string{"team": "a"}}}

func cores(flavor string, cpus int64, price string) *linkv1.Offer {
	return &linkv1.Offer{
		Flavor: flavor, Architecture: "amd64", Kubeconfig: true,
		Available:    market.Amounts{"cpu": cpus * 1000, "memory": cpus << 32, "pods": 100},
		LargestPiece: market.Amounts{"cpu": 1000},
		Price:        &linkv1.Price{Amount: price, Currency: "EUR", PeriodSeconds: 3600},
	}
}

func (x *index) provide(name, region string, connected metav1.ConditionStatus, offers ...*linkv1.Offer) {
	meta := metav1.ObjectMeta{Name: name, Labels: map[string]string{"region": region}}
	x.setSpoke(&hubv1.Spoke{ObjectMeta: meta, Status: hubv1.SpokeStatus{Conditions: []metav1.Condition{{Type: hubv1.ConnectedCondition, Status: connected}}}}, false)
	report := &hubv1.SpokeReport{ObjectMeta: meta}
	for _, offer := range offers {
		report.Offers = append(report.Offers, hubv1.ReportedOffer{Listing: market.ListingOf(offer), BuyerSelector: offer.GetBuyerSelector()})
	}
	x.setReport(report, false)
}

func (x *index) ask(tb testing.TB, request *linkv1.FindRequest) *linkv1.FindResponse {
	q, err := compile(request, buyer)
	if err != nil {
		tb.Fatal(err)
	}
	return x.find(q)
}

func flavors(found *linkv1.FindResponse) (names []string) {
	for _, offer := range found.GetOffers() {
		names = append(names, offer.GetFlavor())
	}
	return names
}

func TestEachOfferIsCountedUnderTheFirstFilterThatItFails(t *testing.T) {
	g, x := NewWithT(t), newIndex()
	with := func(flavor string, change func(*linkv1.Offer)) *linkv1.Offer {
		offer := cores(flavor, 4, "0.03")
		change(offer)
		return offer
	}
	x.provide("buyer", "eu", "True", cores("own", 4, "0"))
	x.provide("away", "eu", "False", cores("a", 4, "0"))
	x.provide("far", "us", "True", cores("a", 4, "0"), cores("b", 4, "0"))
	x.provide("near", "eu", "True",
		with("closed", func(o *linkv1.Offer) { o.BuyerSelector, o.Architecture = "team=b", "arm64" }),
		with("arm", func(o *linkv1.Offer) { o.Architecture = "arm64" }),
		with("no-api", func(o *linkv1.Offer) { o.Kubeconfig = false }),
		with("dollars", func(o *linkv1.Offer) { o.Price.Currency = "USD" }),
		with("crumbs", func(o *linkv1.Offer) { o.LargestPiece["cpu"] = 500 }),
		with("coarse", func(o *linkv1.Offer) { o.PartitionStep = market.Amounts{"cpu": 5000} }),
		with("no-pods", func(o *linkv1.Offer) { o.Available["pods"] = 0 }),
		cores("tried", 4, "0"), cores("dear", 4, "0.04"), cores("small", 1, "0"), cores("huge", 100, "0"),
		with("right", func(o *linkv1.Offer) { o.BuyerSelector = "team=a" }),
	)
	found := x.ask(t, &linkv1.FindRequest{
		Limit: 10, Exclude: []string{"near/tried"}, ClusterSelector: "region=eu", Architecture: "amd64", Kubeconfig: true,
		MaxPrice: cores("", 0, "0.03").GetPrice(), Min: market.Amounts{"cpu": 2000}, Max: market.Amounts{"cpu": 4000},
		Piece: market.Amounts{"cpu": 1000}, Request: market.Amounts{"cpu": 1000},
	})
	misses := map[string]int32{}
	for _, miss := range found.GetMisses() {
		misses[miss.GetFilter()] = miss.GetOffers()
	}
	g.Expect(flavors(found)).To(ConsistOf("right"))
	g.Expect(misses).To(Equal(map[string]int32{
		"the provider's buyerSelector": 1, "the provider being offline": 1, "exclude": 1, "selector.clusterSelector": 2,
		"selector.architecture": 1, "selector.access": 1, "selector.maxPrice": 2, "selector.resources.cpu.min": 1,
		"selector.resources.cpu.max": 1, "selector.piece.cpu": 1, "request.cpu": 1, "being sold out": 1,
	}))
}

func TestNoKubeconfigIsOfferedWhileItsProvidersTunnelDoesNotOpen(t *testing.T) {
	g, x := NewWithT(t), newIndex()
	functionsOnly := cores("functions", 4, "0")
	functionsOnly.Kubeconfig = false
	x.provide("p", "eu", "True", cores("relayed", 4, "0"), functionsOnly)
	spoke := &hubv1.Spoke{ObjectMeta: metav1.ObjectMeta{Name: "p", Labels: map[string]string{"region": "eu"}}}
	spoke.Status.Conditions = []metav1.Condition{{Type: hubv1.ConnectedCondition, Status: "True"}, {Type: hubv1.TunnelOpenCondition, Status: "False"}}
	g.Expect(x.setSpoke(spoke, false)).To(BeTrue(), "buyers must hear of it")
	g.Expect(flavors(x.ask(t, &linkv1.FindRequest{Limit: 2}))).To(ConsistOf("functions"))
}

func TestRanking(t *testing.T) {
	g, x := NewWithT(t), newIndex()
	bulk := cores("bulk", 64, "0.01")
	bulk.PartitionMin = market.Amounts{"cpu": 32_000}
	x.provide("p", "eu", "True", cores("roomy", 16, "0.03"), cores("snug", 2, "0.03"), cores("cheap", 8, "0.02"), bulk)
	g.Expect(flavors(x.ask(t, &linkv1.FindRequest{Limit: 4}))).To(Equal([]string{"bulk", "cheap", "roomy", "snug"}))
	// Two CPUs of bulk cost as much as 32.
	g.Expect(flavors(x.ask(t, &linkv1.FindRequest{Limit: 4, Request: market.Amounts{"cpu": 2000}}))).To(Equal([]string{"cheap", "snug", "roomy", "bulk"}))
}

func TestPricesInDifferentCurrenciesAreNeverCompared(t *testing.T) {
	g, x := NewWithT(t), newIndex()
	yen, dinars, request := cores("yen", 4, "1"), cores("dinars", 4, "0.02"), market.Amounts{"cpu": 1000}
	yen.Price.Currency, dinars.Price.Currency = "JPY", "KWD"
	x.provide("p", "eu", "True", yen, dinars, cores("euros", 4, "0.03"))
	g.Expect(flavors(x.ask(t, &linkv1.FindRequest{Limit: 4}))).To(Equal([]string{"euros", "yen", "dinars"}), "a mere list goes by currency")

	found := x.ask(t, &linkv1.FindRequest{Limit: 1, Request: request})
	g.Expect(found.GetOffers()).To(BeEmpty())
	g.Expect(found.GetMisses()).To(ConsistOf(And(HaveField("Offers", int32(3)), HaveField("Filter", MatchRegexp("EUR.*JPY.*KWD.*selector.maxPrice")))))
	g.Expect(flavors(x.ask(t, &linkv1.FindRequest{Limit: 4, Request: request, MaxPrice: yen.GetPrice()}))).To(ConsistOf("yen"))

	x.provide("q", "eu", "True", cores("free", 4, "0"))
	found = x.ask(t, &linkv1.FindRequest{Limit: 1, Request: request})
	g.Expect(flavors(found)).To(ConsistOf("free"))
	g.Expect(found.GetMatched()).To(BeEquivalentTo(1))
}

// generated is 1,000 clusters with ten Flavors each, and a buyerSelector of their own.
func generated() (*index, []*linkv1.Offer) {
	x, random := newIndex(), rand.New(rand.NewPCG(1, 2))
	var all []*linkv1.Offer
	for c := range 1000 {
		for f := range 10 {
			offer := cores(fmt.Sprintf("f-%04d-%d", c, f), 2+random.Int64N(60), fmt.Sprintf("0.%02d", 1+random.IntN(50)))
			offer.PartitionMin, offer.PartitionStep = market.Amounts{"cpu": 500, "memory": 1 << 29}, market.Amounts{"cpu": 500, "memory": 1 << 29}
			offer.BuyerSelector = fmt.Sprintf("team in (a,friend-of-%d)", c)
			all = append(all, offer)
		}
		x.provide(fmt.Sprintf("c-%04d", c), "eu", "True", all[len(all)-10:]...)
	}
	return x, all
}

// everyOfferPasses is the worst case: each filter runs on each offer.
var everyOfferPasses = &linkv1.FindRequest{
	Limit: 20, Architecture: "amd64", Kubeconfig: true, ClusterSelector: "region=eu",
	Min: market.Amounts{"cpu": 2000}, Request: market.Amounts{"cpu": 2000, "memory": 4 << 30},
}

func sortAll(offers []*linkv1.Offer) []*linkv1.Offer {
	return slices.SortedFunc(slices.Values(offers), func(a, b *linkv1.Offer) int {
		return cmp.Or(
			cmp.Compare(a.GetPrice().GetAmount(), b.GetPrice().GetAmount()),
			cmp.Compare(a.GetAvailable()["cpu"], b.GetAvailable()["cpu"]),
			cmp.Compare(a.GetFlavor(), b.GetFlavor()),
		)
	})
}

func TestTheBestOfManyAreThoseThatSortingGives(t *testing.T) {
	g := NewWithT(t)
	x, all := generated()
	found := x.ask(t, everyOfferPasses)
	g.Expect(found.GetMatched()).To(BeEquivalentTo(len(all)))
	g.Expect(flavors(found)).To(Equal(flavors(&linkv1.FindResponse{Offers: sortAll(all)[:20]})))
}

// BenchmarkQuery searches 10,000 generated Flavors. The baseline filters nothing,
// and sorts them all.
func BenchmarkQuery(b *testing.B) {
	x, all := generated()
	b.Run("baseline", func(b *testing.B) {
		for b.Loop() {
			sortAll(all)
		}
	})
	b.Run("all-match", func(b *testing.B) {
		for b.Loop() {
			x.ask(b, everyOfferPasses)
		}
	})
}
