// Package chaos runs a lab fleet under constant edits and random faults, and
// checks Hubward's promises from outside. docs/development/README.md#chaos describes it.
package chaos

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hubward/hubward/e2e/chaos/internal/history"
	"github.com/hubward/hubward/e2e/lab"
)

// Options say what to run.
type Options struct {
	// Seed decides the faults, their order, targets and lengths, and the edits.
	Seed uint64

	Faults int

	// Clusters is the number of spokes, from two.
	Clusters int

	// Dir gets the lab's logs, the history and the result.
	Dir string

	// Out gets a line for each fault and each violation.
	Out io.Writer
}

// Result is what a run came to.
type Result struct{ Faults, Violations int }

type run struct {
	Options

	lab      *lab.Lab
	hub      atomic.Pointer[hub]
	spokes   []*spoke
	subjects []*subject
	market   market
	outages  outages
	began    time.Time

	repository repository

	// abort ends a run that cannot go on.
	abort context.CancelCauseFunc

	// editing is held for reading by each edit, and for writing while a backup
	// or a restore needs the policies to stand still.
	editing sync.RWMutex

	// backedUp is closed after the first backup.
	backedUp chan struct{}

	// stranded waits for each half-open connection to be closed, or to count as leaked.
	stranded sync.WaitGroup

	// certificates counts those that spokes have stored.
	certificates atomic.Int32

	// lostBackups counts the nodes that have lost both copies of their records.
	lostBackups atomic.Int32

	mu         sync.Mutex
	struck     []kind
	violations []history.Violation

	// noticedBy is when Hubward must have noticed the end of every fault so far.
	noticedBy time.Time
}

// Run plays one run. With an error, the result covers what it saw until then.
func Run(ctx context.Context, options Options) (Result, error) {
	if options.Clusters < 2 || options.Faults < len(shares) {
		return Result{}, fmt.Errorf("a run needs at least 2 clusters, and %d faults to have one of each kind", len(shares))
	}
	r := &run{Options: options, began: time.Now(), backedUp: make(chan struct{})}
	var err error
	if r.lab, err = lab.New(ctx, lab.Options{Dir: options.Dir}); err != nil {
		return Result{}, err
	}
	defer r.lab.Close()
	err = r.repository.serve(r.lab.Dir)
	defer r.repository.Close()
	if err := errors.Join(err, r.saveResult(nil)); err != nil {
		return Result{}, err
	}
	for _, role := range roles {
		r.subjects = append(r.subjects, newSubject(role, r.repository.URL))
	}
	ctx, r.abort = context.WithCancelCause(ctx)
	if err = r.play(ctx); ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	r.abort(nil)
	err = errors.Join(err, r.evaluate())
	r.mu.Lock()
	defer r.mu.Unlock()
	err = errors.Join(err, r.saveResult(err))
	return Result{Faults: len(r.struck), Violations: len(r.violations)}, err
}

func (r *run) play(ctx context.Context) error {
	r.sayf("seed %d: starting a hub of two replicas, and %d clusters of %d simulated nodes", r.Seed, r.Clusters, len(nodeNames))
	if err := r.startFleet(ctx); err != nil {
		return err
	}
	if err := r.openMarket(ctx); err != nil {
		return err
	}
	if err := r.observe(ctx); err != nil {
		return err
	}
	empty, err := r.takeStock(ctx)
	if err != nil {
		return err
	}
	if err := r.warmUp(ctx); err != nil {
		return err
	}
	calm, err := r.countGoroutines(ctx)
	if err != nil {
		return err
	}

	// Trade goes on until the last fault is over, because a restore waits for a contract.
	stopTrading := r.startTrading(ctx)
	r.storm(ctx)
	stopTrading()
	if err := r.settle(ctx, true); err != nil {
		return err
	}
	r.sayf("the last fault is over")
	r.sayf("waited %s for every cluster to match its policies", r.expect(ctx, ruleStuck, r.timeToConverge(), r.mismatches))
	r.sayf("waited %s more for every contract to be known to its parties", r.expect(ctx, ruleStuck, r.timeToConverge(), r.forgotten))
	r.expect(ctx, ruleMiscounted, convergeWithin, r.miscounted)

	r.stranded.Wait()
	var after goroutines
	r.expect(ctx, ruleLeak, clearWithin, func(ctx context.Context) []string {
		if after, err = r.countGoroutines(ctx); err != nil {
			return []string{err.Error()}
		}
		return after.beyond(calm)
	})
	r.sayf("goroutines before the faults: %s; after: %s", list(calm), list(after))

	if err := errors.Join(r.closeMarket(ctx), r.deleteAll(ctx)); err != nil {
		return err
	}
	r.expect(ctx, ruleLeak, clearWithin, func(ctx context.Context) []string {
		// This fails unless the brake holds a deletion at that moment.
		_, _ = r.hub.Load().Hubward(ctx, "rollout", "confirm", "--deletions")
		left, err := r.takeStock(ctx)
		if err != nil {
			return []string{err.Error()}
		}
		return left.beyond(empty)
	})
	return r.audit()
}

// warmUp delivers the policies, withdraws one, and has every trader buy. A process starts some
// goroutines only when it first needs them, as for its first event.
func (r *run) warmUp(ctx context.Context) error {
	for _, t := range r.market.traders {
		if err := t.createSolver(ctx, step{cpus: 2, duration: time.Hour}); err != nil {
			return err
		}
	}
	if err := r.settle(ctx, false); err != nil {
		return err
	}
	r.expect(ctx, ruleStuck, waitTimeout, r.mismatches)
	if err := r.edit(ctx, r.subjects[len(r.subjects)-1], deleted); err != nil {
		return err
	}
	r.expect(ctx, ruleStuck, waitTimeout, r.mismatches)
	if err := await(ctx, "the first purchases", func() bool { return len(r.market.standing()) == len(r.market.traders) }); err != nil {
		return err
	}
	return r.closeGates(ctx)
}

// storm edits until the last fault has begun, and returns once that is over.
func (r *run) storm(ctx context.Context) {
	var ongoing sync.WaitGroup
	defer ongoing.Wait()
	stop := make(chan struct{})
	defer close(stop)
	for i, s := range r.subjects {
		if s.steady {
			continue
		}
		ongoing.Go(func() {
			if err := r.keepEditing(ctx, s, rand.New(rand.NewPCG(r.Seed, uint64(i)+1)), stop); err != nil {
				r.abort(err)
			}
		})
	}
	r.inflict(ctx, plan(r.Seed, r.Faults, r.Clusters), &ongoing)
}
