package status

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	fluxmeta "github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/hub/placement"
	"github.com/hubward/hubward/hub/rollout"
	"github.com/hubward/hubward/internal/digest"
	"github.com/hubward/hubward/internal/informer"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/statuspatch"
	"github.com/hubward/hubward/internal/wake"
)

const (
	// progressInterval is how often a status is rewritten for its counts alone.
	progressInterval = 2 * time.Second

	// behindDelay is the net under the event that a lagging catalog still owes.
	behindDelay = time.Second

	workers     = 4
	callTimeout = 30 * time.Second
)

// policyReconciler writes the status of policies of every kind.
type policyReconciler struct {
	client    client.Client
	api       client.Reader
	events    events.EventRecorder
	namespace string
	brake     rollout.Brake
	catalog   *placement.Catalog
	reports   *reports
	queue     workqueue.TypedInterface[kinds.Key]

	// since is when this replica began to lead.
	since time.Time

	mu       sync.Mutex
	policies map[digest.Digest]*tracked

	// tenants are the policies that name contracts, and those names.
	tenants map[kinds.Key][]string
}

// tracked is what the reconciler remembers of a policy between passes.
type tracked struct {
	key kinds.Key

	// written is the policy as the last status write left it.
	written   hubv1.Policy
	writtenAt time.Time

	// checked is the policy's UID while its revisions are known to be current.
	checked types.UID

	// saved is its UID once this leader has written any of them.
	saved types.UID
}

// SetupPolicies adds the controller of policies' status to the manager.
func SetupPolicies(mgr manager.Manager, catalog *placement.Catalog, feed *placement.Feed, namespace string, brake rollout.Brake) error {
	r := &policyReconciler{
		client:    mgr.GetClient(),
		api:       mgr.GetAPIReader(),
		events:    mgr.GetEventRecorder("hubward-hub"),
		namespace: namespace,
		brake:     brake,
		catalog:   catalog,
		reports:   &reports{bySpoke: map[string]unpacked{}},
		policies:  map[digest.Digest]*tracked{},
		tenants:   map[kinds.Key][]string{},
	}
	changes := source.TypedFunc[kinds.Key](func(ctx context.Context, queue workqueue.TypedRateLimitingInterface[kinds.Key]) error {
		r.queue, r.since = queue, time.Now()
		if err := feed.WaitForSync(ctx); err != nil {
			return err
		}
		catalog.Listen(r)
		for _, key := range catalog.Keys() {
			r.PolicyChanged(key, true)
		}
		return informer.Follow(ctx, mgr.GetCache(), &hubv1.SpokeReport{}, r.reportChanged)
	})
	return builder.TypedControllerManagedBy[kinds.Key](mgr).
		Named("policy-status").
		WatchesRawSource(changes).
		WithOptions(controller.TypedOptions[kinds.Key]{MaxConcurrentReconciles: workers, ReconciliationTimeout: callTimeout}).
		Complete(r)
}

// Reconcile folds the reports into one policy's status.
func (r *policyReconciler) Reconcile(ctx context.Context, key kinds.Key) (reconcile.Result, error) {
	policy, state := r.catalog.Policy(key), r.track(key)
	if policy == nil || policy.Object.GetDeletionTimestamp() != nil {
		r.forget(key.ID())
		r.setContracts(key, nil)
		if r.catalog.HasLeftovers(key) {
			return reconcile.Result{}, r.purge(ctx, key)
		}
		return reconcile.Result{}, nil
	}
	r.setContracts(key, policy.Object.GetPolicySpec().Placement.Contracts)
	if state.written != nil && informer.Behind(policy.Object.GetResourceVersion(), state.written.GetResourceVersion()) &&
		state.written.GetUID() == policy.Object.GetUID() {
		return reconcile.Result{}, nil // The event for that write brings us back.
	}

	clusters := r.reports.join(policy, r.catalog.Targets(policy))
	clearance := r.brake.Clear(policy.Object, func() rollout.Census { return r.census(policy, len(clusters)) })
	policy, again, err := r.advance(ctx, policy, clusters, clearance.Held != nil, state)
	if errors.Is(err, errBehind) {
		return reconcile.Result{RequeueAfter: behindDelay}, nil
	}
	// Only stages depend on the revisions having been saved.
	if err != nil && policy.Plan.Staged() {
		return reconcile.Result{}, err
	}
	wait, writeErr := r.report(ctx, policy, clusters, clearance, state)
	if err := errors.Join(err, writeErr); err != nil {
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: wake.Sooner(again, wait)}, nil
}

// report writes the status if it has changed, or says how long that can wait.
func (r *policyReconciler) report(ctx context.Context, policy *placement.Policy, clusters []cluster, clearance rollout.Clearance, state *tracked) (time.Duration, error) {
	next := fold(policy, clusters, clearance)
	if equality.Semantic.DeepEqual(next.GetPolicyStatus(), policy.Object.GetPolicyStatus()) {
		return 0, nil
	}
	if wait := progressInterval - time.Since(state.writtenAt); wait > 0 && !turningPoint(policy.Object, next) {
		return wait, nil
	}
	if err := r.write(ctx, next); apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return 0, nil // The event for the newer version brings us back.
	} else if err != nil {
		return 0, fmt.Errorf("writing the status of the policy for %s: %w", policy.Key, err)
	}
	state.written, state.writtenAt = next, time.Now()
	r.announce(policy, next, clusters)
	return 0, nil
}

// turningPoint reports whether a status says something new, and not only in
// other numbers.
func turningPoint(before, after hubv1.Policy) bool {
	was, is := before.GetPolicyStatus(), after.GetPolicyStatus()
	return was.ObservedGeneration != is.ObservedGeneration || was.ClearedGeneration != is.ClearedGeneration ||
		conditions.GetReason(before, fluxmeta.ReadyCondition) != conditions.GetReason(after, fluxmeta.ReadyCondition) ||
		!equality.Semantic.DeepEqual(was.Rollout, is.Rollout)
}

// write replaces the status, which only the leader writes. Its precondition is
// the UID, so it does not conflict with edits to the rest of the policy. Gateways
// act on a cursor through stages, so that follows only from the newest version.
func (r *policyReconciler) write(ctx context.Context, policy hubv1.Policy) error {
	patch := statuspatch.SameObject(policy.GetPolicyStatus())
	if policy.GetPolicySpec().Rollout != nil {
		patch = statuspatch.SameVersion(policy.GetPolicyStatus())
	}
	return r.client.Status().Patch(ctx, policy, patch)
}

func (r *policyReconciler) track(key kinds.Key) *tracked {
	r.mu.Lock()
	defer r.mu.Unlock()
	id := key.ID()
	if r.policies[id] == nil {
		r.policies[id] = &tracked{key: key}
	}
	return r.policies[id]
}

func (r *policyReconciler) forget(id digest.Digest) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.policies, id)
}

// PolicyChanged implements placement.Listener.
func (r *policyReconciler) PolicyChanged(key kinds.Key, decisive bool) {
	r.queue.Add(key)
	if decisive && key.Namespace != "" {
		// It may have taken, or given up, its name under a contract.
		r.queueTenants(func(other kinds.Key, _ string) bool { return other.Name == key.Name })
	}
}

// ContractChanged implements placement.Listener.
func (r *policyReconciler) ContractChanged(contract *hubv1.Contract) {
	r.queueTenants(func(_ kinds.Key, name string) bool { return name == contract.Name })
}

// queueTenants queues the policies that name a contract, and match with it.
func (r *policyReconciler) queueTenants(match func(key kinds.Key, contract string) bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for key, contracts := range r.tenants {
		if slices.ContainsFunc(contracts, func(contract string) bool { return match(key, contract) }) {
			r.queue.Add(key)
		}
	}
}

func (r *policyReconciler) setContracts(key kinds.Key, contracts []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(contracts) == 0 {
		delete(r.tenants, key)
	} else {
		r.tenants[key] = contracts
	}
}

// SpokeChanged implements placement.Listener.
func (r *policyReconciler) SpokeChanged(before, after *hubv1.Spoke) {
	if before != nil && after != nil && maps.Equal(before.Labels, after.Labels) && equality.Semantic.DeepEqual(
		meta.FindStatusCondition(before.Status.Conditions, hubv1.ConnectedCondition),
		meta.FindStatusCondition(after.Status.Conditions, hubv1.ConnectedCondition)) {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, state := range r.policies {
		r.queue.Add(state.key)
	}
}

func (r *policyReconciler) reportChanged(obj *hubv1.SpokeReport, deleted bool) {
	changed := r.reports.set(obj, deleted)
	r.queueTenants(func(key kinds.Key, contract string) bool { return changed.Has(key.Bought(contract).ID()) })
	r.mu.Lock()
	defer r.mu.Unlock()
	for id := range changed {
		if state := r.policies[id]; state != nil {
			r.queue.Add(state.key)
		}
	}
}
