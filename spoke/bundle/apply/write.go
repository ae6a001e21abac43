package apply

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/hubward/hubward/api/reasons"
	"github.com/hubward/hubward/internal/bundle"
	"github.com/hubward/hubward/spoke/bundle/access"
	"github.com/hubward/hubward/spoke/bundle/health"
	"github.com/hubward/hubward/spoke/bundle/inventory"
	"github.com/hubward/hubward/spoke/bundle/problem"
)

// A new CRD is usually served within a few of these intervals. If not, a later reconcile goes on.
const (
	servedInterval = 50 * time.Millisecond
	servedTimeout  = 3 * time.Second
)

// Check inspects a new version of a bundle, and returns the problem that rules it out, if a dry
// run can tell of one. It writes nothing. Call Locate first.
func (s *Set) Check(ctx context.Context) error {
	// While the object that ruled it out still does, the others need no dry run.
	refused := slices.DeleteFunc(slices.Clone(s.items), func(it *item) bool { return !problem.IsStalled(it.problem) })
	if s.inspect(ctx, refused); problem.IsStalled(worstProblem(refused)) {
		return worstProblem(refused)
	}
	s.inspect(ctx, s.items)
	return blocking(s.items)
}

// blocking returns the worst problem other than those which the rest of the bundle may end.
func blocking(items []*item) error {
	return worstProblem(slices.DeleteFunc(slices.Clone(items), func(it *item) bool { return problem.IsWaiting(it.problem) }))
}

// ApplyEarly is Apply for the objects that a chart's hooks may need.
func (s *Set) ApplyEarly(ctx context.Context) error {
	early := slices.DeleteFunc(slices.Clone(s.items), func(it *item) bool { return !it.early })
	if !slices.ContainsFunc(early, func(it *item) bool { return it.change != nil }) {
		return nil
	}
	if err := s.record(ctx, early); err != nil {
		return err
	}
	s.writeAll(ctx, early)
	return cmp.Or(s.record(ctx, early), blocking(early), s.checkAgain(ctx))
}

// Apply writes what Check has found the objects to need, and stops at the first stage that fails.
// It returns nil once every object is written, and may then leave it to the caller to save their UIDs.
func (s *Set) Apply(ctx context.Context) error {
	if err := s.record(ctx, s.items); err != nil {
		return err
	}
	var err error
	for stage := range byRank(s.items, (*item).rank) {
		defined := stage[0].rank() == definitionsRank && slices.ContainsFunc(stage, func(it *item) bool { return it.change != nil })
		s.writeAll(ctx, stage)
		if err = blocking(stage); err == nil && defined {
			if err = s.checkAgain(ctx); err == nil {
				err = s.record(ctx, s.items)
			}
		}
		if err != nil {
			break
		}
	}
	// A Job that is cleaned up during a crash would run again if its UID had not been saved.
	runsOnce := slices.ContainsFunc(s.items, func(it *item) bool { return inventory.RunsOnce(it.want) })
	if err = cmp.Or(err, worstProblem(s.items)); err != nil || runsOnce {
		return cmp.Or(s.record(ctx, s.items), err)
	}
	s.updateEntries(s.items)
	return nil
}

// checkAgain repeats the dry runs that proved nothing without a namespace or a CRD.
func (s *Set) checkAgain(ctx context.Context) error {
	doubtful := slices.DeleteFunc(slices.Clone(s.items), func(it *item) bool {
		return it.problem == nil && (it.change == nil || it.change.refusal == nil)
	})
	for _, it := range doubtful {
		if !it.located() {
			s.locate(ctx, it)
		}
	}
	s.inspect(ctx, doubtful)
	return blocking(doubtful)
}

// Repair puts back the objects of a version that has been applied. Unlike Apply, it goes on past
// one that fails. With onlyHeld, it leaves alone those that have left the inventory.
func (s *Set) Repair(ctx context.Context, onlyHeld bool) error {
	items, entries := s.items, s.Inventory().Entries
	if onlyHeld {
		items = slices.DeleteFunc(slices.Clone(items), func(it *item) bool { return entries[it.id].Hash != it.hash || entries[it.id].Left != "" })
	}
	s.inspect(ctx, items)
	if err := s.record(ctx, items); err != nil {
		return err
	}
	for stage := range byRank(items, (*item).rank) {
		s.writeAll(ctx, stage)
	}
	return cmp.Or(s.record(ctx, items), worstProblem(items))
}

// record saves the inventory. An object gets its entry before it is written, and its UID afterwards.
func (s *Set) record(ctx context.Context, items []*item) error {
	s.updateEntries(items)
	return s.Save(ctx)
}

func (s *Set) updateEntries(items []*item) {
	entries := s.Inventory().Entries
	for _, it := range items {
		entry := entries[it.id]
		switch {
		case !it.located() || it.problem != nil:
			continue
		case it.change != nil && (it.change.live == nil || it.change.recreate):
			entry.UID, entry.Outcome = "", ""
			fallthrough
		case it.change != nil:
			entry.Rolling = entry.Rolling || (!it.change.repair && health.IsWorkload(it.want))
		case it.borrowed:
			delete(entries, it.id)
			continue
		case it.uid == "":
			continue
		default:
			if entry.UID != it.uid {
				entry.Outcome = ""
			}
			entry.UID, entry.Hash, entry.Outcome, entry.Rolling = it.uid, it.hash, cmp.Or(it.outcome, entry.Outcome), it.rolling
		}
		entry.ID, entry.Version, entry.Left = it.id, it.resource.Version, ""
		entries[it.id] = entry
	}
}

func (s *Set) writeAll(ctx context.Context, items []*item) {
	changed := slices.DeleteFunc(slices.Clone(items), func(it *item) bool { return it.change == nil })
	entries := s.Inventory().Entries
	inParallel(changed, func(it *item) {
		err := s.write(ctx, it, entries[it.id])
		if apierrors.IsConflict(err) {
			// The object has changed since it was inspected.
			if s.inspectItem(ctx, it, entries[it.id]); it.change == nil {
				return
			}
			err = s.write(ctx, it, entries[it.id])
		}
		it.fail(s.Explain(err))
	})
	s.awaitKinds(ctx, changed)
	for _, it := range items {
		s.unblock(ctx, it)
	}
}

func (s *Set) write(ctx context.Context, it *item, recorded inventory.Entry) error {
	c := it.change
	if c.recreate {
		left, err := s.Delete(ctx, it.resource, c.live)
		if err != nil {
			return err
		} else if left != nil {
			return problem.Waiting(reasons.Progressing, "it is being deleted, to be created again%s", finalizersOf(left))
		}
		c.live, c.body = nil, it.want
	}
	if err := s.replaceStrategy(ctx, it); err != nil {
		return err
	}
	if err := s.inheritFields(ctx, it); err != nil {
		return err
	}
	written, err := s.Client.Apply(ctx, it.resource, c.body, s.Manager)
	if err == nil && c.live != nil && c.live.GetUID() != recorded.UID {
		written, err = s.ownAlone(ctx, it, written)
	}
	if err != nil {
		return err
	}
	log.FromContext(ctx).V(1).Info("Applied an object", "applied", it.String(), "repair", c.repair)
	if c.repair {
		s.Repaired(it.id)
	}
	if c.live == nil || podTemplateChanged(c.live, written) {
		it.rolling, it.readyAt, it.health = true, time.Time{}, health.Result{}
	}
	s.observe(ctx, it, written)
	return nil
}

// prepare patches an object just before it is applied.
func (s *Set) prepare(ctx context.Context, it *item, patch []byte) error {
	patched, err := s.Patch(ctx, it.resource, it.id, patch, s.Manager)
	if err != nil {
		return err
	}
	if it.change.live = patched; it.change.body.GetResourceVersion() != "" {
		it.change.body.SetResourceVersion(patched.GetResourceVersion())
	}
	return nil
}

// awaitKinds waits a moment for the CRDs that were just written, so that their objects can follow at once.
func (s *Set) awaitKinds(ctx context.Context, written []*item) {
	for _, crd := range written {
		if crd.id.Kind != "CustomResourceDefinition" || crd.problem != nil {
			continue
		}
		s.Kinds.Forget()
		for _, gvk := range bundle.KindsOf(crd.want) {
			_ = wait.PollUntilContextTimeout(ctx, servedInterval, servedTimeout, true, func(ctx context.Context) (bool, error) {
				_, err := s.Kinds.Lookup(ctx, gvk)
				return !errors.Is(err, access.ErrUnknownKind), nil
			})
		}
	}
}

func podTemplateChanged(before, after *bundle.Object) bool {
	template := func(obj *bundle.Object) any {
		value, _, _ := unstructured.NestedFieldNoCopy(obj.Object, "spec", "template")
		return value
	}
	return !reflect.DeepEqual(template(before), template(after))
}
