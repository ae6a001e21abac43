package apply

import (
	"context"
	"errors"
	"time"

	"golang.org/x/time/rate"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/retry"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/bundle"
	"github.com/hubward/hubward/internal/kube"
	"github.com/hubward/hubward/spoke/bundle/access"
	"github.com/hubward/hubward/spoke/bundle/health"
	"github.com/hubward/hubward/spoke/bundle/inventory"
	"github.com/hubward/hubward/spoke/bundle/problem"
)

// An object is repaired at once repairBurst times, and from then on once in a repairInterval,
// so that a fight with another controller cannot flood the API server.
const (
	repairBurst    = 30
	repairInterval = 5 * time.Second
)

// change is a write that an object needs.
type change struct {
	// live is nil if the object is to be created.
	live *bundle.Object
	body *bundle.Object

	// repair is true if the manifest is the one that was last applied.
	repair bool

	recreate bool

	// refusal is the dry run's error, if it is yet to be judged or proves nothing.
	refusal error
}

// inspect finds out what each object needs. It writes nothing.
func (s *Set) inspect(ctx context.Context, items []*item) {
	inv := s.Inventory()
	inParallel(items, func(it *item) {
		if it.located() {
			s.inspectItem(ctx, it, inv.Entries[it.id])
		}
	})
	for _, it := range items {
		if it.change != nil && it.change.refusal != nil {
			if err := s.judge(ctx, it); err != nil {
				it.fail(err)
			}
		}
	}
}

func (s *Set) inspectItem(ctx context.Context, it *item, entry inventory.Entry) {
	it.fail(nil)
	it.stuck = nil
	it.rolling = it.rolling || (entry.Rolling && it.uid == "")
	err := retry.OnError(retry.DefaultRetry, func(err error) bool { return errors.Is(err, kube.ErrStale) }, func() (err error) {
		it.change, err = s.changeFor(ctx, it, entry)
		return err
	})
	if err != nil {
		it.fail(s.Explain(err))
	}
}

// changeFor returns the write that an object needs, or nil.
func (s *Set) changeFor(ctx context.Context, it *item, entry inventory.Entry) (*change, error) {
	seen, err := s.Watch(ctx, it.resource, it.id)
	if err != nil {
		return nil, err
	}
	applied := entry.Hash == it.hash && entry.Left == ""
	if applied && it.version != "" && it.health == health.Ready && seen != nil && seen.UID == it.uid && !kube.Behind(it.version, seen.ResourceVersion) {
		return nil, nil
	}
	live, err := s.Get(ctx, it.resource, it.id)
	if err != nil {
		return nil, err
	}
	return s.changeTo(ctx, it, entry, live, applied)
}

// changeTo is changeFor, given the live object or nil. applied is true if this manifest was written before.
func (s *Set) changeTo(ctx context.Context, it *item, entry inventory.Entry, live *bundle.Object, applied bool) (*change, error) {
	holder, heldByAnother := s.Registry.Holder(it.id, s.Key)
	switch {
	case heldByAnother && (live == nil || !it.mayBorrow()):
		return nil, problem.Stalled(reasons.Conflict, "it belongs to the %s; remove it from one of the two", holder)
	case live == nil && applied && s.hasRun(it, entry):
		return nil, nil
	case live == nil:
		c := &change{body: it.want, repair: applied}
		_, c.refusal = s.Client.Apply(ctx, it.resource, c.body, s.Manager, metav1.DryRunAll)
		return c, it.limitRepairs(c)
	case live.GetDeletionTimestamp() != nil:
		return nil, problem.Waiting(reasons.Progressing, "it is being deleted%s", finalizersOf(live))
	case it.isSuperseded(live):
		s.borrow(ctx, it, live)
		return nil, nil
	case heldByAnother || !s.owns(it, live, entry):
		return s.takeOver(ctx, it, live, !heldByAnother)
	case applied && !it.yields && it.uid == live.GetUID() && it.content == contentOf(live):
		s.observe(ctx, it, live)
		return nil, nil
	default:
		return s.update(ctx, it, live, applied)
	}
}

// update returns the write that one of the bundle's own objects needs, or nil.
func (s *Set) update(ctx context.Context, it *item, live *bundle.Object, applied bool) (*change, error) {
	c, result, err := s.dryRun(ctx, it, live)
	if err != nil {
		return nil, err
	}
	// A new manifest is written even if it changes nothing, since it may own other fields.
	if same := result != nil && contentOf(result) == contentOf(live); same && (applied || spokev1.IsPaused(live)) {
		s.observe(ctx, it, live)
		return nil, nil
	}
	if spokev1.IsPaused(live) {
		return nil, problem.Waiting(reasons.Paused, `it differs from its manifest, and is paused with the annotation %s: "false"`, spokev1.ManagedAnnotation)
	}
	c.repair = applied
	return c, it.limitRepairs(c)
}

// dryRun also returns the object as the write would leave it, or nil if that is refused.
func (s *Set) dryRun(ctx context.Context, it *item, live *bundle.Object) (*change, *bundle.Object, error) {
	body, err := s.bodyFor(ctx, it, live)
	if err != nil {
		return nil, nil, err
	}
	result, err := s.Client.Apply(ctx, it.resource, body, s.Manager, metav1.DryRunAll)
	switch {
	case apierrors.IsConflict(err), err == nil && result.GetResourceVersion() != live.GetResourceVersion():
		return nil, nil, kube.ErrStale
	case err != nil:
		return &change{live: live, body: body, refusal: err}, nil, nil //nolint:nilerr // The change carries it.
	}
	return &change{live: live, body: body}, result, nil
}

// owns reports whether an object that no other bundle holds is this one's to write. A mark is
// enough for that, as after a restore or a hand-over, because the bundle names the object too.
// Many charts carry a copy of another's CRD, so there the mark must be this bundle's or this chart's.
func (s *Set) owns(it *item, live *bundle.Object, entry inventory.Entry) bool {
	mark, marked := access.MarkOf(live)
	if it.shared && marked && mark != s.Key {
		marked, _ = compareCharts(live, it.want)
	}
	return entry.UID == live.GetUID() || marked || (s.Owns != nil && s.Owns(live))
}

func (it *item) mayBorrow() bool {
	return it.shared || it.id == inventory.ID{Kind: "Namespace", Name: it.id.Name}
}

func (s *Set) borrow(ctx context.Context, it *item, live *bundle.Object) {
	s.observe(ctx, it, live)
	it.borrowed = true
}

// takeOver decides about an object that is somebody else's.
func (s *Set) takeOver(ctx context.Context, it *item, live *bundle.Object, free bool) (*change, error) {
	takes := free && (s.TakeOver == spokev1.TakeOverAlways || s.TakeOver == spokev1.TakeOverIfSame) && !spokev1.IsPaused(live)
	var difference string
	if takes || (it.mayBorrow() && !it.shared) {
		c, result, err := s.dryRun(ctx, it, live)
		if err != nil {
			return nil, err
		}
		if difference = "what the API server accepts"; result != nil {
			difference = firstDifference(live, result)
		}
		if takes && (difference == "" || s.TakeOver == spokev1.TakeOverAlways) {
			return c, nil
		}
	}
	switch holder, _ := s.Registry.Holder(it.id, s.Key); {
	case it.shared, it.mayBorrow() && difference == "":
		s.borrow(ctx, it, live)
		return nil, nil
	case !free:
		return nil, problem.Stalled(reasons.Conflict, "it belongs to the %s; remove it from one of the two", holder)
	case takes:
		return nil, problem.Stalled(reasons.Conflict, "it exists, and differs in %s; make the two the same, or set takeOver: Always", difference)
	default:
		return nil, problem.Stalled(reasons.Conflict, "it exists, and this bundle did not create it; delete it, or set takeOver to IfSame or Always")
	}
}

// hasRun reports whether a Job or a Pod that is gone must not be created again, and sets its health if so.
func (s *Set) hasRun(it *item, entry inventory.Entry) bool {
	if !inventory.RunsOnce(it.want) || entry.UID == "" {
		return false
	}
	if entry.Outcome == "" {
		entry.Outcome = s.OutcomeOf(entry.UID)
	}
	// Without a time to live, a Job that did not succeed was deleted by somebody who wants it to run again.
	_, expires, _ := unstructured.NestedFieldNoCopy(it.want.Object, "spec", "ttlSecondsAfterFinished")
	switch {
	case entry.Outcome == inventory.Succeeded:
		it.health = health.Ready
	case !expires, entry.Outcome == inventory.Interrupted:
		return false
	case entry.Outcome == inventory.Failed:
		it.health = health.Failed("it failed, and was cleaned up; change it to run it again")
	default:
		it.health = health.Progressing("it was cleaned up before the spoke saw how it ended; change it to run it again")
	}
	// The outcome may be known only to the watch, which a restart forgets, so it goes into the inventory.
	it.uid, it.version, it.outcome = entry.UID, "", entry.Outcome
	return true
}

func (it *item) limitRepairs(c *change) error {
	if !c.repair || c.refusal != nil {
		return nil //nolint:nilerr // A write that is refused repairs nothing, and the caller reports it.
	}
	if it.repairs == nil {
		it.repairs = rate.NewLimiter(rate.Every(repairInterval), repairBurst)
	}
	if !it.repairs.Allow() {
		return problem.Waiting(reasons.DriftRepaired, "something keeps changing it; stop that, or add the field to ignoreFields")
	}
	return nil
}
