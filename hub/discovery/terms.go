package discovery

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/market"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/internal/text"
	"github.com/hubward/hubward/internal/wire"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

const (
	// acceptWithin is how long a provider has to decide. Clocks that differ by
	// more than this cannot trade.
	acceptWithin = 20 * time.Second

	maxHold               = time.Hour
	maxFunctionNamespaces = 32

	// uidAnnotation holds the UID from which a Contract's name derives. It is a stored format.
	uidAnnotation = "hubward.dev/reservation-uid"
)

var reasonPattern = regexp.MustCompile(`^[A-Z][A-Za-z]{0,62}$`)

// checkRequest returns an error for what a Reservation's CRD would have refused.
func checkRequest(r *linkv1.ReserveRequest) error {
	noLabel := func(s string) bool { return len(validation.IsDNS1123Label(s)) > 0 }
	noName := func(s string) bool { return len(validation.IsDNS1123Subdomain(s)) > 0 }
	hold, duration := r.GetHoldFor().AsDuration(), r.GetDuration().AsDuration()
	switch namespaces := r.GetFunctionNamespaces(); {
	case noLabel(r.GetNamespace()), noName(r.GetName()), r.GetUid() == "", len(validation.IsValidLabelValue(r.GetUid())) > 0, r.GetSolver() != "" && noName(r.GetSolver()):
		return errors.New("a Reservation needs a valid namespace, name and UID")
	case noName(r.GetProvider()), noName(r.GetFlavor()):
		return errors.New("the candidate needs a valid provider and flavor")
	case r.GetResources()[market.CPU] <= 0, r.GetResources()[market.Memory] <= 0:
		return errors.New("request needs both cpu and memory")
	case hold < time.Second, hold > maxHold, duration < time.Second, duration > market.MaxDuration:
		return fmt.Errorf("holdFor must be from 1s to %s, and duration from 1s to %s", maxHold, market.MaxDuration)
	case len(namespaces) > maxFunctionNamespaces, slices.ContainsFunc(namespaces, noLabel), len(slices.Compact(slices.Sorted(slices.Values(namespaces)))) < len(namespaces):
		return fmt.Errorf("functionNamespaces takes at most %d different names of namespaces", maxFunctionNamespaces)
	}
	if _, err := market.KEM.NewPublicKey(r.GetBuyerKey()); err != nil {
		return fmt.Errorf("the buyer's key: %w", err)
	}
	return errors.Join(market.CheckAmounts(r.GetResources(), 2*market.MaxResources), market.CheckPrice(r.GetPrice()))
}

// newContract returns the Contract for a request.
func newContract(name, buyer string, r *linkv1.ReserveRequest, now time.Time) *hubv1.Contract {
	contract := &hubv1.Contract{
		ObjectMeta: metav1.ObjectMeta{Name: name, Finalizers: []string{spokev1.ContractFinalizer}},
		Spec: hubv1.ContractSpec{
			Terms: spokev1.Terms{
				Buyer: buyer, Flavor: r.GetFlavor(), Resources: market.List(r.GetResources()), Price: market.PriceOf(r.GetPrice()),
				AcceptBy: ceilSecond(now.Add(acceptWithin)), ExpiresAt: ceilSecond(now.Add(r.GetHoldFor().AsDuration())),
				Revision: r.GetRevision() - 1, // So that amend applies the rest.
			},
			Provider: r.GetProvider(), Reservation: r.GetNamespace() + "/" + r.GetName(), Solver: r.GetSolver(),
		},
	}
	if resume := r.GetResume(); resume != nil {
		// The deadline is in the past, so only a provider that already has the contract can accept it.
		contract.Spec.AcceptBy = metav1.Unix(1, 0)
		if at := market.TimeOf(resume.GetExpiresAt()); at != nil && (r.GetPurchase() || at.Time.Before(now.Add(maxHold))) {
			contract.Spec.ExpiresAt = *at
		}
	}
	amend(contract, r, now)
	return contract
}

// amend applies the terms that a buyer may change. It refuses the contract if the provider has missed
// the deadline for a decision.
func amend(contract *hubv1.Contract, r *linkv1.ReserveRequest, now time.Time) {
	spec := &contract.Spec
	switch {
	case contract.Status.Phase.IsFinal(), r.GetRevision() < spec.Revision:
		return
	case !contract.Status.Phase.IsLive() && r.GetResume() == nil && now.After(spec.AcceptBy.Time):
		record(contract, market.Refusal(reasons.NoAnswer, fmt.Sprintf("%s did not answer within %s", spec.Provider, acceptWithin)), now)
		return
	}
	metav1.SetMetaDataAnnotation(&contract.ObjectMeta, uidAnnotation, r.GetUid())
	spec.BuyerKey = r.GetBuyerKey()
	if r.GetRevision() == spec.Revision {
		return // It is a repeat, or comes from a restored Reservation whose terms may be old.
	}
	spec.Revision, spec.Resources = r.GetRevision(), market.List(r.GetResources())
	spec.FunctionNamespaces, spec.Replaced = r.GetFunctionNamespaces(), r.GetReplaced()
	if r.GetPurchase() && spec.PurchasedAt == nil {
		spec.PurchasedAt = new(ceilSecond(now))
		if at := market.TimeOf(r.GetResume().GetPurchasedAt()); at != nil && at.Time.Before(now) {
			spec.PurchasedAt = at
		}
	}
	if spec.PurchasedAt == nil {
		return
	}
	// A duration that is already over is a slip. Whoever wants the end deletes the Reservation.
	if expiry := ceilSecond(spec.PurchasedAt.Add(r.GetDuration().AsDuration())); expiry.After(now) {
		spec.ExpiresAt = expiry
	}
}

// ceilSecond rounds up to the precision that the API stores, so that no period is cut short.
func ceilSecond(t time.Time) metav1.Time {
	return metav1.NewTime(t.Add(time.Second - 1).Truncate(time.Second))
}

// boundGrant returns a copy of what a provider claims that is safe to store and
// to print.
func boundGrant(claimed *linkv1.Grant) (*linkv1.Grant, error) {
	selector, err := market.ParseSelector(claimed.GetNodeSelector())
	switch phase := market.PhaseOf(claimed); {
	case err != nil:
		return nil, fmt.Errorf("the node selector: %w", err)
	case phase == spokev1.ContractPending, !reasonPattern.MatchString(claimed.GetReason()):
		return nil, errors.New("an answer needs a decision, and a reason of one word")
	case phase.IsLive() && market.TimeOf(claimed.GetExpiresAt()) == nil:
		return nil, errors.New("an acceptance needs an expiry")
	case len(claimed.GetSealedCredentials()) > market.MaxSealedBytes:
		return nil, fmt.Errorf("sealed credentials may take %d bytes", market.MaxSealedBytes)
	}
	if err := market.CheckAmounts(claimed.GetResources(), 2*market.MaxResources); err != nil {
		return nil, err
	}
	return &linkv1.Grant{
		Resources: claimed.GetResources(), Revision: claimed.GetRevision(), Notice: claimed.GetNotice(),
		Phase: claimed.GetPhase(), Reason: claimed.GetReason(), Message: text.Line(claimed.GetMessage(), wire.MaxMessageBytes),
		ExpiresAt: claimed.GetExpiresAt(), NodeSelector: selector.String(), SealedCredentials: claimed.GetSealedCredentials(),
	}, nil
}

// record puts a grant in a contract's status, unless that is final.
func record(contract *hubv1.Contract, grant *linkv1.Grant, now time.Time) {
	status, phase := &contract.Status, market.PhaseOf(grant)
	if status.Phase.IsFinal() {
		return
	}
	if phase.IsFinal() {
		if status.Phase.IsLive() {
			phase = spokev1.ContractEnded
		}
		status.Phase, status.EndedAt, status.SealedCredentials = phase, new(ceilSecond(now)), nil
		status.ExpiresAt = market.Curtail(status.ExpiresAt, now)
	} else {
		// A provider of the first release names no resources, and never changes those that it has accepted.
		resources := market.List(grant.GetResources())
		if resources == nil {
			resources = status.Resources
		}
		if resources == nil {
			resources = contract.Spec.Resources
		}
		status.Grant = spokev1.Grant{
			Resources: resources, Revision: grant.GetRevision(), Notice: market.NoticeOf(grant.GetNotice()),
			Phase: phase, ExpiresAt: market.TimeOf(grant.GetExpiresAt()),
			NodeSelector: grant.GetNodeSelector(), SealedCredentials: grant.GetSealedCredentials(),
		}
		if phase == spokev1.ContractActive {
			status.Namespace = names.BoughtNamespace(contract.Name)
		}
	}
	status.ObservedGeneration = contract.Generation
	market.Show(contract, grant)
}

func wireContract(contract *hubv1.Contract) *linkv1.Contract {
	spec := &contract.Spec
	return &linkv1.Contract{
		Buyer: spec.Buyer, Provider: spec.Provider, Flavor: spec.Flavor, Resources: market.AmountsOf(spec.Resources), Price: market.WirePrice(spec.Price),
		AcceptBy: market.WireTime(&spec.AcceptBy), PurchasedAt: market.WireTime(spec.PurchasedAt), ExpiresAt: market.WireTime(&spec.ExpiresAt),
		Revision: spec.Revision, BuyerKey: spec.BuyerKey, Grant: market.WireGrant(contract.Status.Grant, contract),
	}
}
