package chaos

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/e2e/chaos/internal/deals"
)

// trader has one Solver at a time on its cluster, and gives each a new name.
type trader struct {
	spoke *spoke
	name  string

	// steady is true if it only edits, so that one contract of each cluster meets every fault.
	steady bool

	serial int
	exists bool
}

func (t *trader) solver() *spokev1.Solver {
	return &spokev1.Solver{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: fmt.Sprint(t.name, t.serial)}}
}

// step has what a trader may need for one action.
type step struct {
	// dice is from 0 to 99.
	dice     int
	cpus     int64
	duration time.Duration
	renew    bool
	selector spokev1.OfferSelector
}

// Of these selectors, a contract meets the first two, may meet the third, and cannot meet the last.
var selectors = []spokev1.OfferSelector{{}, {MaxPrice: euros("0.05")}, {MaxPrice: euros("0.01")}, {Architecture: "arm64"}}

// drawStep always draws the same numbers, so what the fleet does shifts no later step.
func drawStep(random *rand.Rand) step {
	return step{
		dice: random.IntN(100), cpus: 1 + random.Int64N(6), selector: selectors[random.IntN(len(selectors))],
		duration: []time.Duration{15 * time.Second, 40 * time.Second, time.Hour, time.Hour}[random.IntN(4)], renew: random.IntN(3) == 0,
	}
}

func request(cpus int64) deals.Size { return deals.Size{MilliCPU: cpus * 1000, MemoryMiB: cpus * 1024} }

// startTrading sets every trader to work. stop returns once their last steps are taken.
func (r *run) startTrading(ctx context.Context) (stop func()) {
	var trading sync.WaitGroup
	stopped := make(chan struct{})
	for i, t := range r.market.traders {
		trading.Go(func() {
			if err := r.keepTrading(ctx, t, rand.New(rand.NewPCG(r.Seed, uint64(len(r.subjects)+i)+1)), stopped); err != nil {
				r.abort(err)
			}
		})
	}
	return func() {
		close(stopped)
		trading.Wait()
	}
}

// keepTrading buys, edits and ends at random until stop is closed.
func (r *run) keepTrading(ctx context.Context, t *trader, random *rand.Rand, stop <-chan struct{}) error {
	for {
		select {
		case <-stop:
			return nil
		case <-time.After(between(random, time.Second, 6*time.Second)):
		}
		if err := r.trade(ctx, t, drawStep(random)); err != nil {
			return err
		}
	}
}

// trade returns once the cluster has taken one step.
func (r *run) trade(ctx context.Context, t *trader, m step) error {
	if !t.exists {
		return t.createSolver(ctx, m)
	}
	solver := t.solver()
	if err := t.spoke.use(ctx, "the Solver "+solver.Name, func(ctx context.Context) error {
		return t.spoke.Client.Get(ctx, client.ObjectKeyFromObject(solver), solver)
	}); err != nil {
		return err
	}
	provider := slices.IndexFunc(r.spokes, func(s *spoke) bool { return s.Name == solver.Status.Provider })
	switch bought := solver.Status.Namespace != "" && provider >= 0; {
	case t.steady:
	case m.dice < 8, m.dice < 30 && !bought:
		return r.deleteSolver(ctx, t)
	case m.dice < 12:
		return r.deleteAllocation(ctx, r.spokes[provider], solver.Status.Contract)
	case m.dice < 16:
		return r.deleteContract(ctx, solver.Status.Contract)
	}

	edited := solver.DeepCopy()
	switch {
	case m.dice < 24:
		edited.Spec.Request = listOf(request(30)) // A typo, which no cluster has room for.
	case m.dice < 30 && !t.steady:
		edited.Spec.Move++
		r.market.note(func(l *deals.Log) { l.Moved[solver.Name] = append(l.Moved[solver.Name], time.Now()) })
	case m.dice < 70:
		edited.Spec.Request = listOf(request(m.cpus))
	case m.dice < 88:
		edited.Spec.Selector = m.selector
	default:
		edited.Spec.Duration.Duration += m.duration
	}
	r.market.edits.Add(1)
	return t.spoke.use(ctx, "an edit of "+solver.Name, func(ctx context.Context) error {
		return t.spoke.Client.Patch(ctx, edited, client.MergeFrom(solver))
	})
}

func (t *trader) createSolver(ctx context.Context, m step) error {
	t.serial, t.exists = t.serial+1, true
	solver := t.solver()
	// A Solver that gave up would end a contract that it had not heard of yet.
	solver.Spec = spokev1.SolverSpec{
		Request: listOf(request(m.cpus)), Purchase: true, Renew: m.renew,
		Duration: metav1.Duration{Duration: m.duration}, Timeout: metav1.Duration{Duration: 24 * time.Hour},
	}
	return t.spoke.use(ctx, "the new Solver "+solver.Name, func(ctx context.Context) error {
		return client.IgnoreAlreadyExists(t.spoke.Client.Create(ctx, solver))
	})
}

// The next three end a contract. Each notes that first, so that its namespace may go.

func (r *run) deleteSolver(ctx context.Context, t *trader) error {
	if !t.exists {
		return nil
	}
	t.exists = false
	solver := t.solver()
	return t.spoke.use(ctx, "the deletion of "+solver.Name, func(ctx context.Context) error {
		// A restored Reservation outlives a Solver that has not taken it back yet, which may only be late.
		var reservations spokev1.ReservationList
		if err := t.spoke.Client.List(ctx, &reservations, client.MatchingLabels{spokev1.SolverLabel: solver.Name}); err != nil {
			return err
		}
		if slices.ContainsFunc(reservations.Items, func(r spokev1.Reservation) bool { return len(r.OwnerReferences) == 0 }) {
			return errors.New("a Reservation has no owner yet")
		}
		r.market.note(func(l *deals.Log) { l.Deleted[solver.Name] = cmp.Or(l.Deleted[solver.Name], time.Now()) })
		return client.IgnoreNotFound(t.spoke.Client.Delete(ctx, solver))
	})
}

func (r *run) deleteAllocation(ctx context.Context, provider *spoke, contract string) error {
	r.market.noteEnd(contract)
	return provider.use(ctx, "the deletion of the Allocation "+contract, func(ctx context.Context) error {
		return client.IgnoreNotFound(provider.Client.Delete(ctx, &spokev1.Allocation{ObjectMeta: metav1.ObjectMeta{Name: contract}}))
	})
}

func (r *run) deleteContract(ctx context.Context, contract string) error {
	r.editing.RLock()
	defer r.editing.RUnlock()
	r.market.noteEnd(contract)
	return insist(ctx, "the deletion of the Contract "+contract, func(ctx context.Context) error {
		return client.IgnoreNotFound(r.hub.Load().Client.Delete(ctx, &hubv1.Contract{ObjectMeta: metav1.ObjectMeta{Name: contract}}))
	})
}

func (m *market) noteEnd(contract string) {
	m.note(func(l *deals.Log) { setOnce(&l.Deal(contract).Ended) })
}

// setOnce sets an event's time to now, unless it has one.
func setOnce(event *time.Time) {
	if event.IsZero() {
		*event = time.Now()
	}
}

// use insists on a call to the cluster, while none of its objects is away for a restore.
func (s *spoke) use(ctx context.Context, what string, call func(context.Context) error) error {
	s.restoring.RLock()
	defer s.restoring.RUnlock()
	return insist(ctx, what, call)
}
