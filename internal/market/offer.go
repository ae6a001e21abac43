package market

import (
	"errors"
	"fmt"

	"google.golang.org/protobuf/proto"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

const (
	// MaxOffers bounds the offers of one cluster.
	MaxOffers = 32

	// MaxResources bounds the resources of one offer, or of one filter.
	MaxResources = 16

	// MaxSelectorBytes bounds a label selector as text.
	MaxSelectorBytes = 1024

	// maxOfferBytes leaves room in a SpokeReport for all else.
	maxOfferBytes = 2048
)

// WireOffer returns a listing as the wire carries it.
func WireOffer(listing spokev1.Listing) *linkv1.Offer {
	return &linkv1.Offer{
		Provider:      listing.Provider,
		Flavor:        listing.Flavor,
		Architecture:  listing.Architecture,
		Kubeconfig:    listing.Access == spokev1.AccessKubeconfig,
		Available:     AmountsOf(listing.Available),
		LargestPiece:  AmountsOf(listing.LargestPiece),
		PartitionMin:  AmountsOf(listing.Partition.Min),
		PartitionStep: AmountsOf(listing.Partition.Step),
		Price:         WirePrice(listing.Price),
		Notice:        WireNotice(listing.Notice),
	}
}

// ListingOf is the inverse of WireOffer.
func ListingOf(offer *linkv1.Offer) spokev1.Listing {
	return spokev1.Listing{
		OfferReference: spokev1.OfferReference{Provider: offer.GetProvider(), Flavor: offer.GetFlavor()},
		Offer: spokev1.Offer{
			Architecture: offer.GetArchitecture(),
			Access:       Access(offer.GetKubeconfig()),
			Notice:       NoticeOf(offer.GetNotice()),
			Available:    List(offer.GetAvailable()),
			LargestPiece: List(offer.GetLargestPiece()),
		},
		Partition: spokev1.Partition{Min: List(offer.GetPartitionMin()), Step: List(offer.GetPartitionStep())},
		Price:     PriceOf(offer.GetPrice()),
	}
}

// Access names the access that comes with a kubeconfig, or without one.
func Access(kubeconfig bool) spokev1.Access {
	if kubeconfig {
		return spokev1.AccessKubeconfig
	}
	return spokev1.AccessFunctionsOnly
}

// CheckOffer returns an error for an offer that the hub will not list.
func CheckOffer(offer *linkv1.Offer) error {
	if _, err := ParseSelector(offer.GetBuyerSelector()); err != nil {
		return fmt.Errorf("buyerSelector: %w", err)
	}
	if size := proto.Size(offer); size > maxOfferBytes {
		return fmt.Errorf("the offer takes %d bytes, and the limit is %d; shorten its buyerSelector or its partition", size, maxOfferBytes)
	}
	if len(validation.IsDNS1123Subdomain(offer.GetFlavor()))+len(validation.IsValidLabelValue(offer.GetArchitecture())) > 0 {
		return errors.New("the offer's name or architecture is not valid")
	}
	return errors.Join(
		CheckAmounts(offer.GetAvailable(), MaxResources),
		CheckAmounts(offer.GetLargestPiece(), MaxResources),
		CheckAmounts(offer.GetPartitionMin(), MaxResources),
		CheckAmounts(offer.GetPartitionStep(), MaxResources),
		CheckPrice(offer.GetPrice()),
	)
}

// ParseSelector reads a label selector that another cluster wrote.
func ParseSelector(text string) (labels.Selector, error) {
	if len(text) > MaxSelectorBytes {
		return nil, fmt.Errorf("it takes %d bytes as text, and the limit is %d", len(text), MaxSelectorBytes)
	}
	return labels.Parse(text)
}

// SelectorText returns a selector as the wire carries it. Nil selects
// everything.
func SelectorText(selector *metav1.LabelSelector) (string, error) {
	if selector == nil {
		return "", nil
	}
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	if err == nil {
		_, err = ParseSelector(parsed.String())
	}
	if err != nil {
		return "", err
	}
	return parsed.String(), nil
}
