package recommend

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/savings"
	"github.com/hubward/hubward/spoke/provider"
	"github.com/hubward/hubward/spoke/recommend/history"
	"github.com/hubward/hubward/spoke/recommend/oom"
	"github.com/hubward/hubward/spoke/recommend/recommender"
)

const (
	// batchSeries is how many containers share their three queries. A week of
	// them fits in one answer.
	batchSeries = 36

	// readsAtOnce is how many batches have their history in memory, and so how
	// many queries are under way. The other batches are writing.
	readsAtOnce = 2
)

// run is one attempt at a rule's run. It skips what an earlier attempt did.
type run struct {
	cluster *provider.Cluster
	kills   *oom.Journal
	rule    *spokev1.RecommendationRule
	configs map[spokev1.RecommenderName]recommender.Config

	window  history.Window
	history *history.Reader
	reading chan struct{}
	store   *store

	// targets is negative until they are known.
	targets, done atomic.Int32

	mu      sync.Mutex
	tally   savings.Tally
	failure error
}

// batch is targets whose history is read together.
type batch struct {
	targets []*target

	// read fetches the history. advise then answers for the target at an index.
	read   func(context.Context) error
	advise func(i int, name spokev1.RecommenderName) spokev1.Advice
}

func newRun(cl *provider.Cluster, kills *oom.Journal, rule *spokev1.RecommendationRule) *run {
	r := &run{cluster: cl, kills: kills, rule: rule, configs: map[spokev1.RecommenderName]recommender.Config{}, tally: savings.Tally{}}
	r.reading = make(chan struct{}, readsAtOnce)
	r.targets.Store(-1)
	var longest time.Duration
	for _, wanted := range rule.Spec.Recommenders {
		config := recommender.Config{Values: wanted.Config, Tolerance: float64(ptr.Deref(rule.Spec.TolerancePercent, 0)) / 100}
		r.configs[wanted.Name], longest = config, max(longest, config.History(wanted.Name))
	}
	r.window = history.NewWindow(time.Now(), longest)
	return r
}

// do goes on past a failure, and returns the first. Only a run without any
// removes Recommendations.
func (r *run) do(ctx context.Context) (err error) {
	if r.store, err = openStore(ctx, r.cluster, r.rule); err != nil {
		return err
	}
	r.history = history.Open(ctx, r.cluster.Settings.Prometheus, r.secret, r.window)
	defer r.history.Close()

	all, err := r.gather(ctx)
	if err != nil {
		return err
	}
	// Also with no target yet, so that the owner hears of it early.
	if !r.window.IsEmpty() && r.cluster.Settings.Prometheus.Address == "" {
		r.fail(historyFault(history.ErrNotConfigured))
	}
	var group errgroup.Group
	group.SetLimit(max(1, int(r.rule.Spec.Concurrency)))
	for _, next := range all {
		group.Go(func() error {
			r.process(ctx, next)
			return ctx.Err()
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	if r.failure != nil {
		return r.failure
	}
	return r.store.removeOrphans(ctx)
}

// process writes a batch's Recommendations. If its history cannot be read, they
// keep their advice, and get the error.
func (r *run) process(ctx context.Context, next func() batch) {
	targets, advice, readErr := r.advise(ctx, next)
	if readErr != nil {
		r.fail(historyFault(readErr))
	}
	if errors.Is(readErr, history.ErrNotConfigured) && !r.store.hasAny(targets) {
		return
	}
	for i, t := range targets {
		complete := readErr == nil
		for j, name := range t.recommenders {
			if ctx.Err() != nil {
				return
			}
			var err error
			if readErr != nil {
				err = r.store.putError(ctx, t, name, readErr)
			} else {
				advised := advice[i][j]
				err = r.store.put(ctx, t, name, advised)
				r.count(savings.Entry{Target: t.ref, Recommender: name, Action: advised.Action, AtRisk: advised.AtRisk, Saving: savings.Of(advised.Saving)})
			}
			if err != nil {
				complete = false
				r.fail(fault{reasonWriteFailed, fmt.Errorf("writing the %s Recommendation for the %s: %w", name, t, err)})
			}
		}
		if complete {
			r.done.Add(1)
		}
	}
}

// advise returns each target's advice, in the order of its recommenders.
func (r *run) advise(ctx context.Context, next func() batch) ([]*target, [][]spokev1.Advice, error) {
	r.reading <- struct{}{}
	defer func() { <-r.reading }()
	b := next()
	if err := b.read(ctx); err != nil {
		return b.targets, nil, err
	}
	advice := make([][]spokev1.Advice, len(b.targets))
	for i, t := range b.targets {
		for _, name := range t.recommenders {
			advice[i] = append(advice[i], b.advise(i, name))
		}
	}
	return b.targets, advice, nil
}

// isDone counts a target that an earlier attempt has finished.
func (r *run) isDone(t *target) bool {
	entries, done := r.store.claim(t)
	if done {
		r.done.Add(1)
		for _, entry := range entries {
			r.count(entry)
		}
	}
	return done
}

func (r *run) count(entry savings.Entry) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.tally.Add(entry)
}

func (r *run) fail(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.failure == nil {
		r.failure = err
	}
}

func (r *run) secret(ctx context.Context, name string) (map[string][]byte, error) {
	secret := &corev1.Secret{}
	err := r.cluster.GetAPIReader().Get(ctx, client.ObjectKey{Namespace: r.cluster.Namespace, Name: name}, secret)
	return secret.Data, err
}

// batches cuts items into runs of about batchSeries series. Each batch is made
// when its turn comes, so that its history is held no longer than needed.
func batches[T any](items []T, series func(T) int, build func([]T) batch) []func() batch {
	var all []func() batch
	for len(items) > 0 {
		n := 0
		for size := 0; n < len(items); n++ {
			if size += max(1, series(items[n])); size > batchSeries && n > 0 {
				break
			}
		}
		chunk := items[:n]
		all, items = append(all, func() batch { return build(chunk) }), items[n:]
	}
	return all
}
