// Package sources gets the charts and artifacts of bundle policies to the clusters. The
// leader fetches each once for a revision, stores it on the hub, and pins its digest in
// the revision. Every replica sends the stored archives to spokes.
package sources

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	ctrlsource "sigs.k8s.io/controller-runtime/pkg/source"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/hub/feed"
	"github.com/hubward/hubward/internal/fleet/placement"
	"github.com/hubward/hubward/internal/fleet/revision"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/kube/fair"
	"github.com/hubward/hubward/internal/source"
	"github.com/hubward/hubward/internal/source/fetch"
	"github.com/hubward/hubward/internal/text"
	"github.com/hubward/hubward/internal/wire"
)

// The chart's admission policy limits these writes to the Secrets that hold archives.
// +kubebuilder:rbac:groups="",namespace=hubward-system,resources=secrets,verbs=create;delete

// A policy's credentialsSecretRef.
// +kubebuilder:rbac:groups="",resources=secrets,verbs=get

const (
	workers = 4

	// maxBackoff is how soon a repository that is back, or a corrected login, is noticed.
	maxBackoff = 30 * time.Second

	// sweepInterval is how often the store is compared with the pins.
	sweepInterval = time.Minute

	// keepUnused outlasts a restore that brings an archive back before its revision.
	keepUnused = time.Hour
)

// reconciler makes sure that the hub has the archives of each bundle policy.
type reconciler struct {
	api     client.Client
	catalog *placement.Catalog
	store   source.Store
	allowed fetch.Prefixes
	queue   workqueue.TypedInterface[kinds.Key]

	mu sync.Mutex
	// stored has the digests that the store was last known to have.
	stored sets.Set[string]
}

// Setup adds the leader's controller to the manager. api must not be cached. allowed limits
// the sources of namespaced policies.
func Setup(mgr manager.Manager, api client.Client, catalog *placement.Catalog, catalogFeed *feed.Feed, allowed fetch.Prefixes) error {
	r := &reconciler{api: api, catalog: catalog, store: storeOf(api, catalog), allowed: allowed, stored: sets.New[string]()}
	changes := ctrlsource.TypedFunc[kinds.Key](func(ctx context.Context, queue workqueue.TypedRateLimitingInterface[kinds.Key]) error {
		if err := catalogFeed.WaitUntilFilled(ctx); err != nil {
			return err
		}
		r.queue = queue
		catalog.Listen(r)
		sweeper := &source.Sweeper{Store: r.store, Delay: keepUnused}
		go wait.UntilWithContext(ctx, func(ctx context.Context) {
			if err := r.sweep(ctx, sweeper); err != nil && ctx.Err() == nil {
				log.FromContext(ctx).Error(err, "Could not check the stored archives")
			}
		}, sweepInterval)
		return nil
	})
	return builder.TypedControllerManagedBy[kinds.Key](mgr).
		Named("sources").
		WatchesRawSource(changes).
		WithOptions(controller.TypedOptions[kinds.Key]{
			MaxConcurrentReconciles: workers,
			ReconciliationTimeout:   3 * fetch.Timeout,
			RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[kinds.Key](time.Second, maxBackoff),
			NewQueue:                fair.Options[kinds.Key]{Workers: workers, NamespaceOf: kinds.Key.GetNamespace}.NewQueue,
		}).
		Complete(r)
}

func storeOf(api client.Client, catalog *placement.Catalog) source.Store {
	return source.Store{Writer: api, API: api, Namespace: catalog.Namespace()}
}

// everyPolicy is the request that stands for all bundle policies.
var everyPolicy = kinds.Key{}

// PolicyChanged implements placement.Listener.
func (r *reconciler) PolicyChanged(key kinds.Key, _ bool) {
	if kind := kinds.Named(key.Kind); kind != nil && kind.IsBundle {
		r.queue.Add(key)
	}
}

// SpokeChanged implements placement.Listener. An override may give the cluster a new source.
func (r *reconciler) SpokeChanged(before, after *hubv1.Spoke) {
	if after != nil && !placement.PlacedAlike(before, after) {
		r.queue.Add(everyPolicy)
	}
}

// ContractChanged implements placement.Listener.
func (r *reconciler) ContractChanged(*hubv1.Contract) { r.queue.Add(everyPolicy) }

// sweep deletes the archives that no revision pins, and has those fetched again that are gone.
func (r *reconciler) sweep(ctx context.Context, sweeper *source.Sweeper) error {
	defer r.queue.Add(everyPolicy)
	if _, err := sweeper.Sweep(ctx, r.catalog.PinnedDigests(), time.Now()); err != nil {
		return err
	}
	return r.listStored(ctx)
}

func (r *reconciler) listStored(ctx context.Context) error {
	stored, err := r.store.Digests(ctx)
	if err == nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.stored = stored
	}
	return err
}

func (r *reconciler) has(digest string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.stored.Has(digest)
}

// Reconcile covers the spec's revision, and the one to which a rollback would return.
func (r *reconciler) Reconcile(ctx context.Context, key kinds.Key) (reconcile.Result, error) {
	if key == everyPolicy {
		for _, key := range r.catalog.Keys() {
			r.PolicyChanged(key, true)
		}
		return reconcile.Result{}, nil
	}
	policy := r.catalog.Policy(key)
	if policy == nil || policy.Plan == nil || policy.Object.GetDeletionTimestamp() != nil {
		return reconcile.Result{}, nil
	}
	var errs []error
	for _, stored := range policy.Revisions {
		if stored.Name != policy.Plan.Head && stored.Name != policy.Plan.History.Stable() {
			continue
		}
		for _, ref := range r.catalog.Sources(policy, stored.Name) {
			if pin := stored.Pins[ref.ID()]; pin.Error != "" || !r.has(pin.Digest) {
				errs = append(errs, r.ensure(ctx, stored, ref))
			}
		}
	}
	return reconcile.Result{}, errors.Join(errs...)
}

// ensure fetches an archive unless the hub has it, and records the outcome in the revision.
func (r *reconciler) ensure(ctx context.Context, stored revision.Stored, ref source.Ref) error {
	// The catalog may lack the pin that the last reconcile wrote.
	stored, err := r.reread(ctx, stored)
	if err := cmp.Or(err, r.listStored(ctx)); err != nil || stored.Object == nil {
		return err
	}
	pin, failure := source.Pin{Digest: stored.Pins[ref.ID()].Digest}, error(nil)
	if !r.has(pin.Digest) {
		var digest string
		if digest, failure = r.fetch(ctx, stored.Key, ref, pin.Digest); failure != nil {
			pin.Error = text.Line(failure.Error(), wire.MaxMessageBytes)
		}
		pin.Digest = cmp.Or(pin.Digest, digest)
	}
	return errors.Join(failure, retry.RetryOnConflict(retry.DefaultRetry, func() error {
		if stored, err = r.reread(ctx, stored); err != nil || stored.Object == nil {
			return err
		}
		return revision.SetPin(ctx, r.api, stored, ref.ID(), pin)
	}))
}

// reread returns a revision as the API server has it, or the zero value if it is gone.
func (r *reconciler) reread(ctx context.Context, stored revision.Stored) (revision.Stored, error) {
	live, err := revision.List(ctx, r.api, r.catalog.Namespace(), stored.Key)
	if i := slices.IndexFunc(live, func(s revision.Stored) bool { return s.Name == stored.Name }); i >= 0 {
		return live[i], nil
	}
	return revision.Stored{}, err
}

// fetch stores an archive, which must have the pinned digest if there is one. It always asks
// the repository, with this policy's login, so naming a digest gives no access to another's archive.
func (r *reconciler) fetch(ctx context.Context, policy kinds.Key, ref source.Ref, pinned string) (digest string, _ error) {
	var opts fetch.Options
	if policy.Namespace != "" {
		opts.Allowed = &r.allowed
	}
	if login := ref.CredentialsSecretRef; login != nil {
		key := client.ObjectKey{Namespace: cmp.Or(policy.Namespace, r.catalog.Namespace()), Name: login.Name}
		opts.Credentials = &corev1.Secret{}
		if err := r.api.Get(ctx, key, opts.Credentials); err != nil {
			return "", fmt.Errorf("credentialsSecretRef: reading the Secret %s: %w", key, err)
		}
	}
	ref.Digest = cmp.Or(pinned, ref.Digest)
	archive, err := fetch.Archive(ctx, ref, opts)
	if err != nil && pinned != "" {
		return "", fmt.Errorf("the hub has lost this revision's archive, and cannot get it back: %w", err)
	} else if err != nil {
		return "", err
	}
	if digest = source.Digest(archive); !r.has(digest) {
		if err := r.store.Put(ctx, archive); err != nil {
			return "", err
		}
	}
	log.FromContext(ctx).Info("Fetched a source", "policy", policy.String(), "source", ref.Address(), "digest", digest, "bytes", len(archive))
	return digest, r.listStored(ctx)
}
