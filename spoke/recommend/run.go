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
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/savings"
	"github.com/hubward/hubward/spoke/provider"
	"github.com/hubward/hubward/spoke/recommend/history"
	"github.com/hubward/hubward/spoke/recommend/recommender"
)

// readsAtOnce limits how many batches query Prometheus and hold their history in memory at once.
const readsAtOnce = 2

// run is one attempt at a rule's run. It skips what an earlier attempt did.
type run struct {
	*runner
	rule    *spokev1.RecommendationRule
	configs map[spokev1.RecommenderName]recommender.Config

	window  history.Window
	history usageReader
	reading chan struct{}
	store   *store

	// targets is negative until they are known.
	targets, done atomic.Int32

	// resumed is true if the advice on some target is an earlier attempt's.
	resumed bool

	mu      sync.Mutex
	tally   savings.Tally
	failure error
}

// usageReader reads past usage. *history.Reader implements it.
type usageReader interface {
	Workloads(ctx context.Context, batch []history.Pods, withKills bool) ([]history.Workload, error)
	Nodes(ctx context.Context, names []string) ([]history.Node, error)
	Traffic(ctx context.Context, batch []history.Pods) ([]history.Traffic, error)
	Close()
}

func newRun(parent *runner, rule *spokev1.RecommendationRule) *run {
	r := &run{runner: parent, rule: rule, configs: map[spokev1.RecommenderName]recommender.Config{}, tally: savings.Tally{}}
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

// do continues after a failure, and returns the first. It deletes the Recommendations of targets that are
// no longer selected only if nothing failed.
func (r *run) do(ctx context.Context) (err error) {
	if r.store, err = openStore(ctx, r.cluster, r.rule); err != nil {
		return err
	}
	r.history = r.openHistory(ctx, r.cluster, r.window)
	defer r.history.Close()

	all, err := r.gather(ctx)
	if err != nil {
		return err
	}
	// Report a missing Prometheus even if the rule has no target yet.
	if !r.window.IsEmpty() && r.cluster.Settings.Prometheus.Address == "" {
		r.fail(historyError(history.ErrNotConfigured))
	}
	var group errgroup.Group
	group.SetLimit(max(1, int(r.rule.Spec.Concurrency)))
	for _, b := range all {
		group.Go(func() error {
			r.process(ctx, b)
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
func (r *run) process(ctx context.Context, b batch) {
	advice, readErr := r.advise(ctx, b)
	if readErr != nil {
		r.fail(historyError(readErr))
	}
	if errors.Is(readErr, history.ErrNotConfigured) && !r.store.hasAny(b.targets) {
		return
	}
	for i, t := range b.targets {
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
				log.FromContext(ctx).V(1).Info("Computed advice", "target", t.String(), "recommender", name, "action", advised.Action, "evidence", advised.Evidence)
				err = r.store.put(ctx, t, name, advised)
				r.count(savings.Entry{Target: t.ref, Recommender: name, Action: advised.Action, AtRisk: advised.AtRisk, Saving: savings.Of(advised.Saving)})
			}
			if err != nil {
				complete = false
				r.fail(runError{reasons.WriteFailed, fmt.Errorf("writing the %s Recommendation for the %s: %w", name, t, err)})
			}
		}
		if complete {
			r.done.Add(1)
		}
	}
}

// advise returns each target's advice, in the order of its recommenders.
func (r *run) advise(ctx context.Context, b batch) ([][]spokev1.Advice, error) {
	r.reading <- struct{}{}
	defer func() { <-r.reading }()
	advise, err := b.read(ctx)
	if err != nil {
		return nil, err
	}
	advice := make([][]spokev1.Advice, len(b.targets))
	for i, t := range b.targets {
		for _, name := range t.recommenders {
			advice[i] = append(advice[i], advise(i, name))
		}
	}
	return advice, nil
}

// isDone reports whether an earlier attempt has finished a target, and if so counts it.
func (r *run) isDone(t *target) bool {
	entries, done := r.store.markSelected(t)
	if done {
		r.resumed = true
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

// fail records the first error, unless a later one puts all the advice in doubt. It ignores nil.
func (r *run) fail(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.failure == nil || (errors.Is(err, history.ErrShared) && !errors.Is(r.failure, history.ErrShared)) {
		r.failure = err
	}
}

func openPrometheus(ctx context.Context, cl *provider.Cluster, window history.Window) usageReader {
	return history.Open(ctx, cl.Settings.Prometheus, func(ctx context.Context, name string) (map[string][]byte, error) {
		secret := &corev1.Secret{}
		err := cl.GetAPIReader().Get(ctx, client.ObjectKey{Namespace: cl.Namespace, Name: name}, secret)
		return secret.Data, err
	}, window)
}
