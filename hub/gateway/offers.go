package gateway

import (
	"slices"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/market"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

// listOffers returns the offers that are within the limits, and sets their provider to the
// authenticated caller. A spoke checks the same limits before it sends an offer, and reports a
// violation in the Flavor.
func listOffers(provider string, claimed *linkv1.Offers) (listed []hubv1.ReportedOffer) {
	for _, offer := range first(claimed.GetOffers(), market.MaxOffers) {
		repeated := slices.ContainsFunc(listed, func(l hubv1.ReportedOffer) bool { return l.Flavor == offer.GetFlavor() })
		if repeated || market.CheckOffer(offer) != nil {
			continue
		}
		buyers, _ := market.ParseSelector(offer.GetBuyerSelector()) // CheckOffer has parsed it.
		listing := market.ListingOf(offer)
		listing.Provider = provider
		listed = append(listed, hubv1.ReportedOffer{Listing: listing, BuyerSelector: buyers.String()})
	}
	return listed
}
