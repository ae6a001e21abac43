package discovery

import (
	"unique"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/market"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

// interned is a string that is compared by its pointer.
type interned = unique.Handle[string]

var cpu, memory = unique.Make(market.CPU), unique.Make(market.Memory)

// listing is an offer in a form that is fast to query. Lookups in the offer's own maps would take most
// of a query's time.
type listing struct {
	offer *linkv1.Offer
	id    string

	buyers     labels.Selector
	buyersText interned

	architecture        interned
	rate                float64
	kubeconfig, soldOut bool
	supplies            []supply
}

// supply is what an offer says of one resource.
type supply struct {
	name                          interned
	available, piece, least, step int64
}

func newListing(provider string, reported hubv1.ReportedOffer) listing {
	buyers, err := market.ParseSelector(reported.BuyerSelector)
	if err != nil {
		buyers = labels.Nothing()
	}
	offer := market.WireOffer(reported.Listing)
	offer.Provider = provider
	l := listing{
		offer: offer, id: provider + "/" + offer.GetFlavor(), buyers: buyers, buyersText: unique.Make(reported.BuyerSelector),
		architecture: unique.Make(offer.GetArchitecture()), rate: market.Rate(offer.GetPrice()),
		kubeconfig: offer.GetKubeconfig(), soldOut: market.SoldOut(offer),
	}
	for _, name := range sets.List(sets.KeySet(offer.GetAvailable()).Union(sets.KeySet(offer.GetLargestPiece()))) {
		l.supplies = append(l.supplies, supply{
			name: unique.Make(name), available: offer.GetAvailable()[name], piece: offer.GetLargestPiece()[name],
			least: offer.GetPartitionMin()[name], step: offer.GetPartitionStep()[name],
		})
	}
	return l
}

// supply returns the zero supply for a resource that is not on offer.
func (l *listing) supply(name interned) supply {
	for i := range l.supplies {
		if l.supplies[i].name == name {
			return l.supplies[i]
		}
	}
	return supply{}
}

// sold returns how much a buyer gets for a request of amount.
func (s supply) sold(amount int64) int64 { return market.StepUp(amount, s.least, s.step) }
