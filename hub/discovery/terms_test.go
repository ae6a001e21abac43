package discovery

import (
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/market"
	"github.com/hubward/hubward/internal/wire"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

var noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

func purchase(revision int64, duration time.Duration) *linkv1.ReserveRequest {
	return &linkv1.ReserveRequest{Provider: "p", Purchase: true, Revision: revision, HoldFor: durationpb.New(time.Minute), Duration: durationpb.New(duration)}
}

func accepted() *hubv1.Contract {
	contract := newContract("c", "b", purchase(2, time.Hour), noon)
	contract.CreationTimestamp.Time = noon
	record(contract, &linkv1.Grant{
		Phase: linkv1.ContractPhase_CONTRACT_PHASE_ACTIVE, Reason: reasons.Active,
		ExpiresAt: timestamppb.New(noon.Add(time.Hour)), SealedCredentials: []byte("sealed"),
	}, noon)
	return contract
}

func TestADurationCountsFromThePurchaseAndOnlyTheNewestCounts(t *testing.T) {
	g, contract := NewWithT(t), accepted()
	amend(contract, purchase(3, 2*time.Hour), noon.Add(30*time.Minute))
	amend(contract, purchase(2, time.Hour), noon.Add(31*time.Minute))
	g.Expect(contract.Spec.ExpiresAt.Time).To(BeTemporally("==", noon.Add(2*time.Hour)))
}

func TestNeitherARestoredBuyerNorASlipCutsAContractShort(t *testing.T) {
	g, contract := NewWithT(t), accepted()
	amend(contract, purchase(2, 45*time.Minute), noon.Add(30*time.Minute))
	amend(contract, purchase(3, 10*time.Minute), noon.Add(30*time.Minute))
	g.Expect(contract.Spec.ExpiresAt.Time).To(BeTemporally("==", noon.Add(time.Hour)))
	amend(contract, purchase(4, 45*time.Minute), noon.Add(30*time.Minute))
	g.Expect(contract.Spec.ExpiresAt.Time).To(BeTemporally("==", noon.Add(45*time.Minute)))
}

func TestWhichFilterAContractFails(t *testing.T) {
	x, contract := newIndex(), accepted()
	contract.Spec.Flavor, contract.Spec.Price, contract.Status.SealedCredentials = "f", market.PriceOf(&linkv1.Price{Amount: "2", Currency: "EUR", PeriodSeconds: 3600}), nil
	x.clusters["p"] = &cluster{labels: map[string]string{"region": "us"}, listings: []listing{{offer: &linkv1.Offer{Flavor: "f", Architecture: "amd64"}}}}
	for want, selector := range map[string]*linkv1.FindRequest{
		"":                         {ClusterSelector: "region=us", Architecture: "amd64", MaxPrice: &linkv1.Price{Amount: "48", Currency: "EUR", PeriodSeconds: 86400}},
		"selector.clusterSelector": {ClusterSelector: "region=eu"},
		"selector.architecture":    {Architecture: "arm64"},
		"selector.access":          {Kubeconfig: true},
		"selector.maxPrice":        {MaxPrice: &linkv1.Price{Amount: "1", Currency: "EUR", PeriodSeconds: 3600}},
	} {
		NewWithT(t).Expect(x.mismatch(contract, selector)).To(Equal(want))
	}
}

func TestASilentProviderCountsAsRefusingUnlessItAcceptedBefore(t *testing.T) {
	g, request := NewWithT(t), purchase(1, time.Hour)
	contract := newContract("c", "b", request, noon)
	amend(contract, request, noon.Add(acceptWithin))
	g.Expect(contract.Status.Phase.IsFinal()).To(BeFalse())

	// A backup has no status.
	restored := contract.DeepCopy()
	amend(contract, request, noon.Add(acceptWithin+time.Second))
	g.Expect(contract.Status.Phase).To(Equal(spokev1.ContractRefused))
	request.Resume = &linkv1.Resumption{}
	amend(restored, request, noon.Add(time.Minute))
	g.Expect(restored.Status.Phase.IsFinal()).To(BeFalse())
}

func TestAnEndIsFinalAndTakesTheCredentialsAway(t *testing.T) {
	g, contract := NewWithT(t), accepted()
	live := market.WireGrant(contract.Status.Grant, contract)
	record(contract, market.Refusal("Regret", ""), noon)
	record(contract, live, noon)
	g.Expect(contract.Status.Grant).To(And(HaveField("Phase", spokev1.ContractEnded), HaveField("SealedCredentials", BeEmpty()), HaveField("ExpiresAt.Time", BeTemporally("==", noon))))
}

func TestAContractIsKeptWhileItsProviderMayStillLend(t *testing.T) {
	g, contract := NewWithT(t), accepted()
	record(contract, market.Ending(reasons.EndedByBuyer, ""), noon)
	g.Expect(deletableAt(contract)).To(BeTemporally("==", noon.Add(time.Hour+market.Retention)))
	contract.Status.Released = true
	g.Expect(deletableAt(contract)).To(BeTemporally("==", noon.Add(market.Retention)))
}

func TestAProvidersTextStaysText(t *testing.T) {
	g := NewWithT(t)
	grant, err := boundGrant(market.Ending("Because", "\x1b[2J"+strings.Repeat("x", 10_000)))
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(grant.GetMessage()).To(And(HaveLen(wire.MaxMessageBytes), Not(ContainSubstring("\x1b"))))
	g.Expect(boundGrant(market.Ending("not a word", ""))).Error().To(HaveOccurred())
}
