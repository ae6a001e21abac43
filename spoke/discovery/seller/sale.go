package seller

import (
	"context"
	"fmt"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	mcreconcile "sigs.k8s.io/multicluster-runtime/pkg/reconcile"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/market"
	"github.com/hubward/hubward/internal/text"
	"github.com/hubward/hubward/internal/wire"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
	"github.com/hubward/hubward/spoke/controller"
	"github.com/hubward/hubward/spoke/discovery/internal/hubclient"
	"github.com/hubward/hubward/spoke/failures"
	"github.com/hubward/hubward/spoke/provider"
)

// restoreTimeout is how long after its start a spoke expects that a restore may yet bring an Allocation back.
const restoreTimeout = 24 * time.Hour

// saleReconciler carries each Contract's terms into its Allocation, and the Allocation's
// status back to the hub.
type saleReconciler struct {
	cluster    *provider.Cluster
	hub        *hubclient.Client
	controller *controller.Controller
	started    time.Time

	// confirm says that an overdue Allocation has the hub's terms.
	confirm func(*spokev1.Allocation)
}

// Connected implements hubclient.Listener.
func (s *saleReconciler) Connected(ctx context.Context) {
	s.controller.Enqueue(controller.Requests(ctx, s.cluster.GetClient(), &spokev1.AllocationList{})...)
}

// Disconnected implements hubclient.Listener. A provider keeps its sales without the hub.
func (*saleReconciler) Disconnected(context.Context) {}

// Noticed implements hubclient.Listener.
func (s *saleReconciler) Noticed(_ context.Context, notice *linkv1.WatchResponse) {
	for _, name := range notice.GetSales() {
		s.controller.Enqueue(controller.Request("", name))
	}
}

// Reconcile fetches a contract from the hub, applies it to its Allocation, and answers.
func (s *saleReconciler) Reconcile(ctx context.Context, req mcreconcile.Request) (reconcile.Result, error) {
	got, err := hubclient.Call(ctx, s.hub, linkv1.MarketServiceClient.GetContract, &linkv1.GetContractRequest{Name: req.Name})
	if status.Code(err) == codes.NotFound {
		return reconcile.Result{}, nil // A missing Contract ends nothing. The Allocation runs to its expiry.
	} else if err != nil {
		return reconcile.Result{RequeueAfter: hubclient.Retry(err)}, nil
	}
	answer, err := s.receive(ctx, req.NamespacedName, got.GetContract())
	var unanswered error
	if answer != nil {
		log.FromContext(ctx).V(1).Info("Answering a contract", "phase", answer.GetPhase().String(), "reason", answer.GetReason(), "message", answer.GetMessage())
		_, unanswered = hubclient.Call(ctx, s.hub, linkv1.MarketServiceClient.Answer, &linkv1.AnswerRequest{Name: req.Name, Grant: answer})
	}
	return controller.Result(hubclient.Retry(unanswered), err)
}

// receive brings the Allocation in line with the contract. It returns what to
// answer, or nil if the Allocation is not decided yet. An answer may come with an error.
func (s *saleReconciler) receive(ctx context.Context, key client.ObjectKey, contract *linkv1.Contract) (*linkv1.Grant, error) {
	// An answer is acted on, so it must not come from a cache that is behind.
	a := &spokev1.Allocation{ObjectMeta: metav1.ObjectMeta{Name: key.Name, Finalizers: []string{spokev1.ContractFinalizer}}}
	err := s.cluster.GetAPIReader().Get(ctx, key, a)
	if apierrors.IsNotFound(err) {
		return s.receiveUnknown(ctx, a, contract)
	} else if err != nil {
		return nil, err
	}

	if spec := follow(a, contract); !equality.Semantic.DeepEqual(spec, a.Spec) && !spokev1.IsPaused(a) {
		a.Spec = spec
		return s.update(ctx, a, contract)
	}
	if a.Status.Phase.IsLive() && a.Status.ExpiresAt != nil && time.Now().After(a.Status.ExpiresAt.Time) {
		s.confirm(a)
	}
	return answerOf(a, contract), nil
}

// receiveUnknown is receive for a contract that has no Allocation.
func (s *saleReconciler) receiveUnknown(ctx context.Context, a *spokev1.Allocation, contract *linkv1.Contract) (*linkv1.Grant, error) {
	namespace, err := lentNamespace(ctx, s.cluster.GetClient(), a)
	switch phase := market.PhaseOf(contract.GetGrant()); {
	case err != nil:
		return nil, err
	case namespace != nil && contract.GetBuyer() != "":
		// A restore has brought the namespace back first. The Allocation takes its status from that.
		a.Spec = specOf(contract)
		return nil, s.cluster.GetClient().Create(ctx, a)
	case phase.IsLive() && time.Since(s.started) < restoreTimeout:
		// To end the contract would have the namespace deleted as soon as it is restored.
		s.controller.EnqueueAfter(controller.Request("", a.Name), restoreTimeout-time.Since(s.started))
		missing := proto.CloneOf(contract.GetGrant())
		missing.Reason, missing.Message = reasons.AllocationMissing, "the provider has neither the Allocation nor its namespace; unless a restore brings them back, it will end the contract"
		missing.Revision, missing.SealedCredentials = contract.GetRevision(), nil
		return missing, nil
	case phase != spokev1.ContractPending:
		return market.Ending(reasons.EndedByProvider, "the provider has no Allocation for the contract"), nil
	case time.Now().Before(contract.GetAcceptBy().AsTime()):
		return s.create(ctx, a, contract)
	default:
		return market.Refusal(tooLate.reason, tooLate.message), nil
	}
}

// create refuses the contract if the cluster will not have its Allocation, so that
// the buyer learns why, and can try another provider.
func (s *saleReconciler) create(ctx context.Context, a *spokev1.Allocation, contract *linkv1.Contract) (*linkv1.Grant, error) {
	a.Spec = specOf(contract)
	err := s.cluster.GetClient().Create(ctx, a)
	if failures.IsRefusal(err) {
		return market.Refusal(reasons.WriteFailed, failures.Of(fmt.Errorf("making the provider's Allocation: %w", err)).Message), nil
	}
	return nil, err
}

// update answers with the terms that stand, and the cause, if the cluster refuses the new ones.
func (s *saleReconciler) update(ctx context.Context, a *spokev1.Allocation, contract *linkv1.Contract) (*linkv1.Grant, error) {
	answer, err := answerOf(a, contract), s.cluster.GetClient().Update(ctx, a)
	if err == nil {
		return nil, nil
	}
	err = controller.Warn(s.cluster, a, fmt.Errorf("changing the provider's Allocation: %w", err))
	if answer == nil || !a.Status.Phase.IsLive() || !failures.IsRefusal(err) {
		return nil, err
	}
	answer.Reason, answer.Message, answer.Revision = reasons.WriteFailed, failures.Of(err).Message, contract.GetRevision()
	return answer, err
}

// answerOf returns nil if the Allocation's status is not about its spec yet.
func answerOf(a *spokev1.Allocation, contract *linkv1.Contract) *linkv1.Grant {
	answer := market.WireGrant(a.Status.Grant, a)
	switch {
	case a.Status.Phase.IsFinal():
	case !a.Status.Phase.IsLive(), a.Status.ObservedGeneration != a.Generation:
		return nil
	case a.Status.Namespace == "" && market.PhaseOf(contract.GetGrant()) != spokev1.ContractActive:
		// To others, a contract is active once it can be used.
		answer.Phase = linkv1.ContractPhase_CONTRACT_PHASE_HELD
	}
	return answer
}

// follow returns an Allocation's spec with what a contract may change.
func follow(a *spokev1.Allocation, contract *linkv1.Contract) spokev1.AllocationSpec {
	spec, grant := a.Spec, contract.GetGrant()
	switch {
	case market.PhaseOf(grant).IsFinal() && spec.Closed == nil:
		spec.Closed = &spokev1.Closure{Reason: grant.GetReason(), Message: text.Line(grant.GetMessage(), wire.MaxMessageBytes)}
	case spec.Closed == nil && contract.GetRevision() >= spec.Revision:
		asked := specOf(contract)
		spec.Revision, spec.PurchasedAt, spec.ExpiresAt, spec.Resources = asked.Revision, asked.PurchasedAt, asked.ExpiresAt, asked.Resources
		spec.BuyerKey, spec.BuyerLabels = asked.BuyerKey, asked.BuyerLabels
	}
	return spec
}

func specOf(contract *linkv1.Contract) spokev1.AllocationSpec {
	return spokev1.AllocationSpec{
		Terms: spokev1.Terms{
			Buyer: contract.GetBuyer(), Flavor: contract.GetFlavor(),
			Resources: market.List(contract.GetResources()), Price: market.PriceOf(contract.GetPrice()),
			AcceptBy: metav1.NewTime(contract.GetAcceptBy().AsTime()), ExpiresAt: metav1.NewTime(contract.GetExpiresAt().AsTime()),
			PurchasedAt: market.TimeOf(contract.GetPurchasedAt()), Revision: contract.GetRevision(), BuyerKey: contract.GetBuyerKey(),
		},
		BuyerLabels: contract.GetBuyerLabels(),
	}
}
