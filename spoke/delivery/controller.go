package delivery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/kube"
	"github.com/hubward/hubward/internal/wire"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
	"github.com/hubward/hubward/spoke/provider"
)

const (
	deliveredAsIndex = "delivered-as"

	workers     = 4
	passTimeout = 30 * time.Second

	// behindDelay is the net under the event that a lagging cache still owes.
	behindDelay = time.Second
)

// Start holds the cluster's objects until ctx ends. It returns once it knows
// where each of them stands, so that the first inventory is true. Each cluster
// has a queue and workers of its own, which no other can use up.
func Start(ctx context.Context, cluster *provider.Cluster) (*Store, error) {
	system := &corev1.Namespace{}
	if err := cluster.GetClient().Get(ctx, client.ObjectKey{Name: metav1.NamespaceSystem}, system); err != nil {
		return nil, fmt.Errorf("identifying the cluster: %w", err)
	}
	s := &Store{cluster: cluster, clusterID: system.UID, changed: wire.NewPending(), slots: map[kinds.Key]*slot{}}
	c, err := controller.NewTypedUnmanaged("delivery", controller.TypedOptions[kinds.Key]{
		Reconciler:              reconcile.TypedFunc[kinds.Key](s.reconcile),
		MaxConcurrentReconciles: workers,
		ReconciliationTimeout:   passTimeout,
		RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[kinds.Key](50*time.Millisecond, 15*time.Second),
		SkipNameValidation:      new(true),
		Logger:                  log.FromContext(ctx),
	})
	if err != nil {
		return nil, err
	}

	done := make(chan error, 2)
	err = c.Watch(source.TypedFunc[kinds.Key](func(ctx context.Context, queue workqueue.TypedRateLimitingInterface[kinds.Key]) error {
		s.queue = queue
		if err := s.load(ctx); err != nil {
			return err
		}
		go func() {
			s.loading.Wait()
			done <- nil
		}()
		return s.watch(ctx)
	}))
	if err != nil {
		return nil, err
	}
	go func() { done <- errors.Join(c.Start(ctx), ctx.Err()) }()
	return s, <-done
}

// reconcile brings one key in line with its intent.
func (s *Store) reconcile(ctx context.Context, key kinds.Key) (reconcile.Result, error) {
	ctx = log.IntoContext(ctx, log.FromContext(ctx).WithValues("object", key.String()))
	p := &pass{cluster: s.cluster, clusterID: s.clusterID, key: key, kind: kinds.Named(key.Kind)}
	p.intent, p.memory = s.begin(key)

	var (
		holding *linkv1.Holding
		err     error
	)
	switch {
	case p.kind == nil:
	case p.intent.withdraw:
		holding, err = p.withdraw(ctx)
	case p.intent.content != nil:
		holding, err = p.apply(ctx)
	default:
		holding, err = p.keep(ctx)
	}
	if err != nil {
		holding = explain(err)
		if causes := holding.GetCauses(); p.intent.withdraw && len(causes) > 0 {
			holding.Causes[0] = wire.Cause("", wire.ReasonWithdrawalBlocked, causes[0].GetMessage())
		}
	}
	if p.intent.refused != nil {
		holding = because(linkv1.State_STATE_FAILED, p.intent.refused.cause)
	}
	if holding != nil {
		holding.Key, holding.Hash = wire.Key(key), p.intent.hash()
		if p.intent.orphaned != nil {
			holding.Orphaned = *p.intent.orphaned
		}
	}
	if err == nil && (holding == nil || p.intent.withdraw) {
		holding = cmp.Or(p.blockedRemoval(), holding)
	}
	s.finish(key, p.intent, holding)

	if _, blocked := errors.AsType[*obstacle](err); blocked {
		return reconcile.Result{}, nil
	}
	if errors.Is(err, errBehind) {
		return reconcile.Result{RequeueAfter: behindDelay}, nil
	}
	return reconcile.Result{}, err
}

// load makes a slot for each record and each delivered object. A cluster that
// has no hub any more lets go of its records, and its objects become its own.
func (s *Store) load(ctx context.Context) error {
	var secrets corev1.SecretList
	if err := s.cluster.GetClient().List(ctx, &secrets, client.InNamespace(s.cluster.Namespace)); err != nil {
		return fmt.Errorf("listing the records: %w", err)
	}
	intents := map[kinds.Key]intent{}
	for _, kind := range kinds.All {
		objects, err := kind.List(ctx, s.cluster.GetClient(), client.UnsafeDisableDeepCopy)
		if err != nil {
			return err
		}
		for _, obj := range objects {
			if key, _ := deliveredAs(obj); key == kind.Key(obj) {
				intents[key] = intent{}
			}
		}
	}
	for i := range secrets.Items {
		if secrets.Items[i].Type != recordType || s.cluster.Settings.Hub.Address == "" {
			continue
		}
		apply, err := readRecord(&secrets.Items[i])
		if err != nil {
			log.FromContext(ctx).Error(err, "Keeping the object as it is until the hub sends it again")
			continue
		}
		if key := wire.KeyOf(apply.GetKey()); key.RecordName() == secrets.Items[i].Name {
			content, refused := s.admit(apply)
			intents[key] = intent{content: content, refused: refused}
		}
	}
	s.cluster.Informed.Store(len(intents) > 0 || s.cluster.Settings.Hub.Address == "")

	s.mu.Lock()
	defer s.mu.Unlock()
	s.loading.Add(len(intents))
	for key, found := range intents {
		s.slots[key] = &slot{intent: found, memory: memory{held: found.content}, loaded: s.loading.Done}
		s.queue.Add(key)
	}
	return nil
}

// watch queues a key on every change to one of its objects.
func (s *Store) watch(ctx context.Context) error {
	s.cluster.Failures.Follow(s.queue.Add)
	cache := s.cluster.GetCache()
	index := func(obj client.Object) []string { return []string{obj.GetAnnotations()[spokev1.DeliveredAsAnnotation]} }
	errs := []error{
		cache.IndexField(ctx, &corev1.Secret{}, deliveredAsIndex, index),
		cache.IndexField(ctx, &corev1.ConfigMap{}, deliveredAsIndex, index),
		kube.Follow[client.Object](ctx, cache, &corev1.Secret{}, s.copyChanged),
		kube.Follow[client.Object](ctx, cache, &corev1.ConfigMap{}, s.copyChanged),
		kube.Follow(ctx, cache, &corev1.Namespace{}, s.namespaceChanged),
	}
	for _, kind := range kinds.All {
		errs = append(errs, kube.Follow(ctx, cache, kind.New(), func(obj spokev1.Object, _ bool) {
			key := kind.Key(obj)
			if marked, _ := deliveredAs(obj); marked == key || s.Holding(key) != nil {
				s.queue.Add(key)
			}
		}))
	}
	return errors.Join(errs...)
}

func (s *Store) copyChanged(obj client.Object, _ bool) {
	key, marked := deliveredAs(obj)
	if namespace := obj.GetNamespace(); marked && (namespace == key.Namespace || namespace == s.cluster.Namespace) {
		s.queue.Add(key)
		return
	}
	// It may have lost its mark, or stand in the way of a copy.
	s.mu.Lock()
	defer s.mu.Unlock()
	for key, slot := range s.slots {
		if slot.intent.content.hasCopy(obj) {
			s.queue.Add(key)
		}
	}
}
