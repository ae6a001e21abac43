package discovery

import (
	"cmp"
	"context"
	"errors"
	"path"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/market"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

// ListPurchases returns the contracts of one of the caller's Reservations or Solvers that are not over.
func (s *Service) ListPurchases(ctx context.Context, request *linkv1.ListPurchasesRequest) (*linkv1.ListPurchasesResponse, error) {
	buyer, err := s.admit(ctx)
	if err != nil {
		return nil, err
	}
	isWanted := func(c *hubv1.Contract) bool {
		return c.Spec.Buyer == buyer.Name && !c.Status.Phase.IsFinal() && c.Annotations[uidAnnotation] != "" &&
			(c.Spec.Reservation == request.GetNamespace()+"/"+request.GetReservation() ||
				c.SolverName() == buyer.Name+"/"+request.GetNamespace()+"/"+request.GetSolver())
	}
	response := &linkv1.ListPurchasesResponse{}
	for _, name := range s.parties.purchasesOf(buyer.Name) {
		if cached := (&hubv1.Contract{}); s.hub.GetClient().Get(ctx, client.ObjectKey{Name: name}, cached, client.UnsafeDisableDeepCopy) != nil || !isWanted(cached) {
			continue
		}
		// The cache may not show yet that the buyer has just ended it.
		contract, err := s.read(ctx, name, isWanted)
		if errors.Is(err, errNoContract) || errors.Is(err, errDeleted) {
			continue
		} else if _, err := s.reply(contract, err); err != nil {
			return nil, err
		}
		mismatch, err := s.index.mismatch(contract, request.GetSelector())
		if err != nil {
			return nil, status.Errorf(codes.InvalidArgument, "selector.clusterSelector: %v", err)
		}
		response.Purchases = append(response.Purchases, &linkv1.Purchase{
			Contract: name, Reservation: path.Base(contract.Spec.Reservation), Uid: contract.Annotations[uidAnnotation],
			Replaced: contract.Spec.Replaced, Mismatch: mismatch,
		})
	}
	return response, nil
}

// mismatch returns the first filter that a contract fails, or nothing. The selector may be nil.
func (x *index) mismatch(contract *hubv1.Contract, selector *linkv1.FindRequest) (string, error) {
	clusters, err := market.ParseSelector(selector.GetClusterSelector())
	if err != nil {
		return "", err
	}
	x.mu.RLock()
	defer x.mu.RUnlock()
	provider := cmp.Or(x.clusters[contract.Spec.Provider], &cluster{})
	otherArchitecture := func(l listing) bool {
		return l.offer.GetFlavor() == contract.Spec.Flavor && l.offer.GetArchitecture() != selector.GetArchitecture()
	}
	switch {
	case !clusters.Matches(provider.labels):
		return "selector.clusterSelector", nil
	case selector.GetArchitecture() != "" && slices.ContainsFunc(provider.listings, otherArchitecture):
		return "selector.architecture", nil
	case selector.GetKubeconfig() && len(contract.Status.SealedCredentials) == 0:
		return "selector.access", nil
	case selector.GetMaxPrice() != nil && !market.Within(market.WirePrice(contract.Spec.Price), selector.GetMaxPrice()):
		return "selector.maxPrice", nil
	}
	return "", nil
}
