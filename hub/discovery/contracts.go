package discovery

import (
	"context"
	"errors"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/kube"
	"github.com/hubward/hubward/internal/market"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/internal/tombstone"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

// maxPurchases bounds one buyer's Contracts, those that are over included.
const maxPurchases = 1000

var (
	errNoContract = status.Error(codes.NotFound, "this cluster is no party to a contract of that name")
	errDeleted    = errors.New("the Contract was deleted")

	endedByHub = market.Ending(reasons.EndedByHub, "the hub's administrator deleted the Contract")
)

// Reserve creates the Contract of a Reservation, or updates it.
func (s *Service) Reserve(ctx context.Context, request *linkv1.ReserveRequest) (*linkv1.ReserveResponse, error) {
	buyer, err := s.admit(ctx)
	if err != nil {
		return nil, err
	}
	if err := checkRequest(request); err != nil {
		return nil, status.Error(codes.InvalidArgument, err.Error())
	}
	name := names.Contract(buyer.Name, types.NamespacedName{Namespace: request.GetNamespace(), Name: request.GetName()}, types.UID(request.GetUid()))
	contract, err := s.change(ctx, name, func(c *hubv1.Contract) bool { return c.Spec.Buyer == buyer.Name }, func(c *hubv1.Contract) {
		amend(c, request, time.Now())
	})
	if errors.Is(err, errNoContract) {
		contract, err = s.create(ctx, name, buyer, request)
	}
	wired, err := s.reply(contract, err)
	if err != nil || wired.GetProvider() == "" {
		return &linkv1.ReserveResponse{Contract: wired}, err
	}
	wired.FunctionNamespaces = contract.Spec.FunctionNamespaces
	if wired.GetGrant().GetReason() == reasons.EndedByHub {
		// A buyer fails over if it was the provider that was revoked, which the index may not show yet.
		provider := &hubv1.Spoke{}
		wired.ProviderOffline = s.hub.GetAPIReader().Get(ctx, client.ObjectKey{Name: contract.Spec.Provider}, provider) == nil && provider.Spec.Revoked
	}
	return &linkv1.ReserveResponse{Contract: wired}, nil
}

// GetContract returns a contract to its buyer or its provider.
func (s *Service) GetContract(ctx context.Context, request *linkv1.GetContractRequest) (*linkv1.GetContractResponse, error) {
	spoke, err := s.admit(ctx)
	if err != nil {
		return nil, err
	}
	wired, err := s.reply(s.read(ctx, request.GetName(), func(c *hubv1.Contract) bool {
		return c.Spec.Buyer == spoke.Name || c.Spec.Provider == spoke.Name
	}))
	return &linkv1.GetContractResponse{Contract: wired}, err
}

// Answer records the provider's decision on a contract.
func (s *Service) Answer(ctx context.Context, request *linkv1.AnswerRequest) (*linkv1.AnswerResponse, error) {
	provider, err := s.admit(ctx)
	if err != nil {
		return nil, err
	}
	grant, err := boundGrant(request.GetGrant())
	if err != nil {
		return nil, status.Error(codes.InvalidArgument, err.Error())
	}
	_, err = s.reply(s.change(ctx, request.GetName(), func(c *hubv1.Contract) bool { return c.Spec.Provider == provider.Name }, func(c *hubv1.Contract) {
		record(c, grant, time.Now())
		c.Status.Released = c.Status.Released || market.PhaseOf(grant).IsFinal()
	}))
	return &linkv1.AnswerResponse{}, err
}

// End ends a contract for its buyer.
func (s *Service) End(ctx context.Context, request *linkv1.EndRequest) (*linkv1.EndResponse, error) {
	buyer, err := s.admit(ctx)
	if err != nil {
		return nil, err
	}
	_, err = s.reply(s.change(ctx, request.GetName(), func(c *hubv1.Contract) bool { return c.Spec.Buyer == buyer.Name }, func(c *hubv1.Contract) {
		grant, now := market.Ending(reasons.EndedByBuyer, "the buyer gave the capacity back"), time.Now()
		if at := c.Status.ExpiresAt; at != nil && now.After(at.Time) {
			grant = market.Expiry(*at)
		}
		record(c, grant, now)
	}))
	return &linkv1.EndResponse{}, err
}

func (s *Service) create(ctx context.Context, name string, buyer *hubv1.Spoke, request *linkv1.ReserveRequest) (*hubv1.Contract, error) {
	provider, resumed := request.GetProvider(), request.GetResume() != nil
	switch _, known := s.index.labelsOf(provider); {
	case provider == buyer.Name:
		return nil, status.Error(codes.FailedPrecondition, "a cluster cannot buy from itself")
	case resumed && !known:
		return nil, status.Error(codes.NotFound, "the hub knows neither the contract nor its provider")
	case !resumed && !s.index.lists(provider, request.GetFlavor(), buyer):
		return nil, status.Errorf(codes.FailedPrecondition, "%s is offline, or no longer offers %s to this cluster", provider, request.GetFlavor())
	case len(s.parties.purchasesOf(buyer.Name)) >= maxPurchases:
		return nil, status.Errorf(codes.ResourceExhausted, "a buyer may have %d Contracts, and one that is over counts for %s more", maxPurchases, market.Retention)
	}
	contract := newContract(name, buyer.Name, request, time.Now())
	return contract, s.hub.GetClient().Create(ctx, contract)
}

// read gets a contract from the API server and not the cache, because a party acts on what it is told.
// To any other caller the contract does not exist.
func (s *Service) read(ctx context.Context, name string, isParty func(*hubv1.Contract) bool) (*hubv1.Contract, error) {
	if len(validation.IsDNS1123Label(name)) > 0 {
		return nil, errNoContract
	}
	contract := &hubv1.Contract{}
	err := s.hub.GetAPIReader().Get(ctx, client.ObjectKey{Name: name}, contract)
	if apierrors.IsNotFound(err) {
		if err = s.hub.GetAPIReader().Get(ctx, client.ObjectKey{Name: tombstone.Name(allocationKey(name))}, &hubv1.Tombstone{}); err == nil {
			return nil, errDeleted
		}
	}
	switch {
	case apierrors.IsNotFound(err), err == nil && !isParty(contract):
		return nil, errNoContract
	case err == nil && contract.DeletionTimestamp != nil && !contract.Status.Phase.IsFinal():
		// The contractReconciler decides whether the deletion ends the contract.
		return nil, status.Error(codes.Unavailable, "the Contract is being deleted")
	}
	return contract, err
}

// change writes the status, or else the spec, if edit changes it.
func (s *Service) change(ctx context.Context, name string, isParty func(*hubv1.Contract) bool, edit func(*hubv1.Contract)) (contract *hubv1.Contract, err error) {
	err = retry.OnError(retry.DefaultRetry, kube.Outdated, func() error {
		if contract, err = s.read(ctx, name, isParty); err != nil {
			return err
		}
		before := contract.DeepCopy()
		edit(contract)
		switch {
		case !equality.Semantic.DeepEqual(before.Status, contract.Status):
			return s.hub.GetClient().Status().Update(ctx, contract)
		case !equality.Semantic.DeepEqual(before, contract):
			return s.hub.GetClient().Update(ctx, contract)
		}
		return nil
	})
	return contract, err
}

// reply turns the result of reading or writing a contract into that of a call.
func (s *Service) reply(contract *hubv1.Contract, err error) (*linkv1.Contract, error) {
	if errors.Is(err, errDeleted) {
		return &linkv1.Contract{Grant: endedByHub}, nil
	}
	if _, refusal := status.FromError(err); !refusal {
		err = status.Errorf(codes.Unavailable, "the hub could not keep the Contract: %v", err)
	}
	if err != nil {
		return nil, err
	}
	wired := wireContract(contract)
	wired.BuyerLabels, _ = s.index.labelsOf(contract.Spec.Buyer)
	provider := s.index.reachOf(contract.Spec.Provider)
	wired.ProviderOffline, wired.ProviderLacksTunnel = !provider.online, provider.lacksTunnel
	return wired, nil
}

// allocationKey returns the key in the Tombstone of a deleted Contract.
func allocationKey(contract string) kinds.Key {
	return kinds.Key{Kind: spokev1.AllocationKind, Name: contract}
}
