package seller

import (
	"context"

	"github.com/fluxcd/pkg/runtime/conditions"

	"github.com/hubward/hubward/internal/wake"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
	"github.com/hubward/hubward/spoke/provider"
)

// Offering is what a cluster tells its hub that it has for sale. It is read from
// the Flavors' status, so a restart changes nothing.
type Offering struct {
	cluster *provider.Cluster
	changed wake.Signal
}

// Offers returns the offers of the Flavors that are ready.
func (o *Offering) Offers(ctx context.Context) (*linkv1.Offers, error) {
	flavors, err := listFlavors(ctx, o.cluster)
	offers := &linkv1.Offers{}
	for i := range flavors {
		if offer, invalid := offerOf(&flavors[i]); invalid == nil && conditions.IsReady(&flavors[i]) {
			offers.Offers = append(offers.Offers, offer)
		}
	}
	return offers, err
}

// OffersChanged receives when Offers may return something else.
func (o *Offering) OffersChanged() <-chan struct{} { return o.changed }
