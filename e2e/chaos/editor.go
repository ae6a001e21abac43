package chaos

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/e2e/chaos/internal/history"
)

// keepEditing edits one policy at random until stop is closed.
func (r *run) keepEditing(ctx context.Context, s *subject, random *rand.Rand, stop <-chan struct{}) error {
	if s.late {
		select {
		case <-stop:
			return nil
		case <-r.backedUp:
			return r.edit(ctx, s, func(history.Version) history.Version { return r.everywhere(s) })
		}
	}
	for {
		// Every edit draws the same numbers, so a restore does not shift the later ones.
		dice, clusters := random.IntN(100), r.someClusters(random)
		pause := between(random, 0, 7*time.Second)
		// These take seconds to pass a stage, to prune or to move.
		if s.staged || s.form == manifests {
			pause *= 2
		}
		if s.picks && dice >= 30 {
			clusters = r.spokeNames()
		}
		s.turn.Lock()
		err := r.edit(ctx, s, func(last history.Version) history.Version { return s.choose(last, dice, clusters) })
		if s.turn.Unlock(); err != nil {
			return err
		}
		select {
		case <-stop:
			return nil
		case <-time.After(pause):
		}
	}
}

// everywhere returns a sound version for every cluster.
func (r *run) everywhere(s *subject) history.Version {
	return history.Version{Serial: s.nextSerial(), Clusters: r.spokeNames()}
}

func (r *run) someClusters(random *rand.Rand) []string {
	sure := r.spokes[random.IntN(len(r.spokes))].Name
	return slices.DeleteFunc(r.spokeNames(), func(name string) bool { return random.IntN(2) == 0 && name != sure })
}

// choose returns the version after last, for a throw from 0 to 99.
func (s *subject) choose(last history.Version, dice int, clusters []string) history.Version {
	next := history.Version{Serial: s.nextSerial(), Clusters: last.Clusters}
	switch {
	case last.Serial == 0, s.picks: // A policy that picks is never deleted, so it must always have a copy.
		next.Clusters = clusters
	case dice < 6:
		return history.Version{Tombstone: true}
	case dice < 9:
		return history.Version{}
	case dice < 40 && s.byLabel:
		return history.Version{Serial: last.Serial, Poisoned: last.Poisoned, Clusters: clusters}
	case dice < 30:
		next.Clusters = clusters
	}
	next.Poisoned = s.form != registry && dice >= 85
	return next
}

// edit returns once the hub has taken a new version, whatever is down meanwhile.
func (r *run) edit(ctx context.Context, s *subject, change func(last history.Version) history.Version) error {
	r.editing.RLock()
	defer r.editing.RUnlock()
	hub, before := r.hub.Load(), s.last()
	next := change(before)
	next.Hub, next.Restored = hub.number, false
	if s.byLabel && before.Serial != 0 && next.Serial != 0 && next.Serial != before.Serial && !slices.Equal(next.Clusters, before.Clusters) {
		// The labels are written first, and until the template follows they place the old one.
		s.record(history.Version{Serial: before.Serial, Poisoned: before.Poisoned, Clusters: next.Clusters, Hub: hub.number})
	}
	if err := r.repository.publish(s, next); err != nil {
		return err
	}
	s.record(next)

	var last error
	err := await(ctx, "an edit of "+s.name, func() bool {
		ctx, cancel := context.WithTimeout(ctx, time.Minute)
		defer cancel()
		if next.Serial == 0 {
			last = s.remove(ctx, hub.Client, next)
		} else if last = r.relabel(ctx, hub.Client, s, next); last == nil {
			last = s.write(ctx, hub.Client, next)
		}
		return last == nil || apierrors.IsInvalid(last)
	})
	return errors.Join(err, last)
}

func (r *run) relabel(ctx context.Context, hub client.Client, s *subject, v history.Version) error {
	if !s.byLabel {
		return nil
	}
	for _, name := range r.spokeNames() {
		patch := fmt.Appendf(nil, `{"metadata":{"labels":{%q:%q}}}`, memberLabel, strconv.FormatBool(v.Selects(name)))
		if err := hub.Patch(ctx, &hubv1.Spoke{ObjectMeta: metav1.ObjectMeta{Name: name}}, client.RawPatch(types.MergePatchType, patch)); err != nil {
			return err
		}
	}
	return nil
}

func (s *subject) write(ctx context.Context, hub client.Client, v history.Version) error {
	policy := s.empty()
	_, err := controllerutil.CreateOrUpdate(ctx, hub, policy, func() error {
		if policy.GetDeletionTimestamp() != nil {
			return errors.New("the policy before it is still being deleted")
		}
		s.fill(policy, v)
		return nil
	})
	return err
}

// remove waits for the finalizer. A policy that is made and deleted with no
// leader to see it leaves no Tombstone, as the manual says.
func (s *subject) remove(ctx context.Context, hub client.Client, v history.Version) error {
	policy := s.empty()
	if err := hub.Get(ctx, client.ObjectKeyFromObject(policy), policy); err != nil || policy.GetDeletionTimestamp() != nil {
		return client.IgnoreNotFound(err)
	}
	if !controllerutil.ContainsFinalizer(policy, hubv1.TombstoneFinalizer) {
		return errors.New("the policy has no finalizer yet")
	}
	if !v.Tombstone {
		policy.GetPolicySpec().DeletionPolicy = hubv1.DeletionOrphan
		if err := hub.Update(ctx, policy); err != nil {
			return err
		}
	}
	return client.IgnoreNotFound(hub.Delete(ctx, policy))
}
