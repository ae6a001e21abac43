package seller

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	mcreconcile "sigs.k8s.io/multicluster-runtime/pkg/reconcile"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/market"
	"github.com/hubward/hubward/internal/text"
	"github.com/hubward/hubward/internal/wake"
	"github.com/hubward/hubward/spoke/controller"
	"github.com/hubward/hubward/spoke/failures"
	"github.com/hubward/hubward/spoke/provider"
	"github.com/hubward/hubward/spoke/slim"
)

// handOverInterval is how soon a pod is given room again on a node where it has not taken it, as for
// an anti-affinity.
const handOverInterval = 10 * time.Minute

// findings are what the cluster's nodes and pods mean for one Allocation.
type findings struct {
	// short names the resources for which its nodes have too little room.
	short []string

	// closed names the nodes whose GPUs it must be kept from.
	closed []string

	// refusal says why its placeholders cannot be made.
	refusal string

	ownRanges []netip.Prefix
}

func (f findings) equal(other findings) bool {
	return slices.Equal(f.short, other.short) && slices.Equal(f.closed, other.closed) && f.refusal == other.refusal && slices.Equal(f.ownRanges, other.ownRanges)
}

// problem returns nil if the buyer can use all that it has bought.
func (f findings) problem() *cause {
	switch {
	case len(f.short) > 0:
		return &cause{reasons.CapacityLost, "the provider's nodes no longer have room for all of the " + strings.Join(f.short, " and ") + " that was bought"}
	case f.refusal != "":
		return &cause{reasons.WriteFailed, "the provider cannot keep the capacity free: " + f.refusal}
	case len(f.closed) > 0:
		return &cause{reasons.NodesClosed, "these nodes have GPUs that are not lent, so a pod for which the scheduler chooses one stays pending: " + text.Some(f.closed, 5)}
	}
	return nil
}

// surveyReconciler follows the cluster's nodes and pods for all live Allocations, in one reconcile.
// It keeps their placeholders, and tells the allocationReconciler what it finds.
type surveyReconciler struct {
	cluster     *provider.Cluster
	allocations *controller.Controller

	// handedAt has when room was last let go for each waiting pod, and where.
	handedAt map[handOver]time.Time

	mu    sync.Mutex
	found map[string]findings
}

// findingsOf reports false until the first reconcile in which the Allocation was live.
func (r *surveyReconciler) findingsOf(allocation string) (findings, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	found, surveyed := r.found[allocation]
	return found, surveyed
}

// Reconcile plans and applies the holds of all Allocations.
func (r *surveyReconciler) Reconcile(ctx context.Context, _ mcreconcile.Request) (reconcile.Result, error) {
	var (
		allocations spokev1.AllocationList
		own         corev1.PodList
	)
	if err := errors.Join(
		r.cluster.GetClient().List(ctx, &allocations),
		r.cluster.GetClient().List(ctx, &own, client.InNamespace(r.cluster.Namespace), client.HasLabels{spokev1.PlaceholderLabel}),
	); err != nil || len(allocations.Items)+len(own.Items) == 0 {
		return reconcile.Result{}, err
	}
	nodes, pods, err := readNodesAndPods(ctx, r.cluster)
	if err != nil {
		return reconcile.Result{}, err
	}
	c, ranges := measure(nodes, pods, allocations.Items), ownRanges(nodes, pods)
	requeueAfter := r.forgetHandOvers(time.Now())
	existing, held := groupPlaceholders(own.Items, r.cluster.Namespace)
	plans := planHolds(c, held, sets.KeySet(r.handedAt))

	var errs []error
	found := map[string]findings{}
	for _, l := range c.loans {
		f := findings{short: plans[l.name].short, closed: l.closed, ownRanges: ranges}
		if l.safeguarded {
			err := r.applyPlan(ctx, l.name, plans[l.name].holds, existing[l.name])
			if errs = append(errs, err); failures.IsRefusal(err) {
				f.refusal = failures.Of(err).Message
			}
			delete(existing, l.name)
		}
		found[l.name] = f
	}
	r.publish(found)
	for loan, byNode := range existing {
		errs = append(errs, r.applyPlan(ctx, loan, nil, byNode))
	}
	return controller.Result(requeueAfter, errors.Join(errs...))
}

// forgetHandOvers drops those that may be tried again, and returns when the next may.
func (r *surveyReconciler) forgetHandOvers(now time.Time) (retryIn time.Duration) {
	for tried, at := range r.handedAt {
		if wait := at.Add(handOverInterval).Sub(now); wait > 0 {
			retryIn = wake.Sooner(retryIn, wait)
		} else {
			delete(r.handedAt, tried)
		}
	}
	return retryIn
}

// groupPlaceholders returns the placeholders, and the most that one requests, by loan and node.
func groupPlaceholders(pods []corev1.Pod, namespace string) (map[string]map[string][]*corev1.Pod, map[string]map[string]market.Amounts) {
	existing, held := map[string]map[string][]*corev1.Pod{}, map[string]map[string]market.Amounts{}
	for i := range pods {
		pod := &pods[i]
		if !isPlaceholder(pod, namespace) {
			continue
		}
		loan, node := pod.Labels[spokev1.PlaceholderLabel], nodeOf(pod)
		if existing[loan] == nil {
			existing[loan], held[loan] = map[string][]*corev1.Pod{}, map[string]market.Amounts{}
		}
		if existing[loan][node] = append(existing[loan][node], pod); held[loan][node] == nil {
			held[loan][node] = market.Amounts{}
		}
		for name, amount := range market.AmountsOf(slim.Requests(pod)) {
			held[loan][node][name] = max(held[loan][node][name], amount)
		}
	}
	return existing, held
}

func (r *surveyReconciler) applyPlan(ctx context.Context, loan string, holds map[string]*hold, existing map[string][]*corev1.Pod) error {
	for _, node := range sets.List(sets.KeySet(holds).Union(sets.KeySet(existing))) {
		h := cmp.Or(holds[node], &hold{})
		released, err := r.applyHold(ctx, loan, node, h, existing[node])
		if err != nil {
			return err
		}
		for _, pod := range h.handed {
			if released {
				r.handedAt[handOver{pod.UID, node}] = time.Now()
			}
		}
	}
	return nil
}

// publish enqueues the Allocations whose findings have changed.
func (r *surveyReconciler) publish(found map[string]findings) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for name, f := range found {
		if before, surveyed := r.found[name]; !surveyed || !f.equal(before) {
			r.allocations.Enqueue(controller.Request("", name))
		}
	}
	r.found = found
}
