package chaos

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hubward/hubward/e2e/chaos/internal/history"
	"github.com/hubward/hubward/e2e/lab"
)

// The rules that are checked besides those of a history.
const (
	ruleStuck   history.Rule = "stuck"
	ruleLeak    history.Rule = "leak"
	ruleDeleted history.Rule = "deleted"
)

const (
	// convergeWithin is the time from the last fault's end until all clusters match. A chart
	// that goes through its stages and prunes on the way takes half of that on a busy machine.
	convergeWithin = time.Minute

	// clearWithin lets timers run out before what is left counts as leaked.
	clearWithin = 90 * time.Second
)

// allow notes that Hubward may take some time to notice that a fault is over.
func (r *run) allow(d time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if by := time.Now().Add(d); by.After(r.noticedBy) {
		r.noticedBy = by
	}
}

func (r *run) timeToConverge() time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	return convergeWithin + max(0, time.Until(r.noticedBy)).Round(time.Second)
}

// settle gives each policy whose last version says nothing of what nodes should
// have, since it is poisoned or orphaned, one that does. The others get no edit,
// which could nudge a stuck fleet on.
func (r *run) settle(ctx context.Context, includeLate bool) error {
	for _, s := range r.subjects {
		if last := s.last(); (last.Poisoned || (last.Serial == 0 && !last.Tombstone)) && (includeLate || !s.late) {
			if err := r.edit(ctx, s, func(history.Version) history.Version { return r.everywhere(s) }); err != nil {
				return err
			}
		}
	}
	return nil
}

// mismatches lists the nodes and workloads that differ from their policies, and the
// policies that are not Ready.
func (r *run) mismatches(ctx context.Context) []string {
	var found []string
	for _, s := range r.subjects {
		own, err := r.mismatchesOf(ctx, s)
		if found = append(found, own...); err != nil {
			found = append(found, fmt.Sprintf("%s: %v", s.name, err))
		}
	}
	return found
}

func (r *run) mismatchesOf(ctx context.Context, s *subject) (found []string, _ error) {
	last, policy := s.last(), s.empty()
	effects, err := r.readEffects(ctx, s)
	if err != nil || last.Serial == 0 {
		return differences(s.name, last, effects), err
	}
	if err := r.hub.Load().Client.Get(ctx, client.ObjectKeyFromObject(policy), policy); err != nil {
		return nil, err
	}
	if ready := meta.FindStatusCondition(policy.GetConditions(), "Ready"); ready == nil || ready.ObservedGeneration != policy.GetGeneration() {
		found = append(found, s.name+": its status is not about its generation")
	} else if ready.Status != "True" {
		found = append(found, fmt.Sprintf("%s: not Ready: %s: %s", s.name, ready.Reason, ready.Message))
	}
	if picks := policy.GetPolicyStatus().Picks; s.picks {
		found = append(found, pickMismatches(s.name, last, picks.Picked)...)
		last.Clusters, err = picks.Picked, r.dropExtraCopies(ctx, s, picks)
	}
	if found = append(found, differences(s.name, last, effects)...); len(found) == 0 {
		found = r.releaseMismatches(s, last)
	}
	return found, err
}

func differences(policy string, last history.Version, effects []history.Sighting) []string {
	var found []string
	for _, seen := range effects {
		var want history.Serial
		if last.Selects(seen.Place.Cluster) && history.HasPart(last.Serial, seen.Place.Name) {
			want = last.Serial
		}
		if seen.Serial != want {
			found = append(found, fmt.Sprintf("%s: %s has %s, and should have %s", policy, seen.Place, seen.Serial, want))
		}
	}
	return found
}

// expect gives check some time to find nothing, and counts what it still finds
// as violations. It returns how long that took.
func (r *run) expect(ctx context.Context, rule history.Rule, within time.Duration, check func(context.Context) []string) time.Duration {
	began := time.Now()
	found := check(ctx)
	for ; len(found) > 0 && time.Since(began) < within && ctx.Err() == nil; found = check(ctx) {
		sleep(ctx, 250*time.Millisecond)
	}
	if ctx.Err() == nil {
		for _, message := range found {
			r.violate(rule, "%s, after %s", message, within)
		}
	}
	return time.Since(began).Round(100 * time.Millisecond)
}

// deleteAll deletes every policy, after which the fleet should be as it began.
func (r *run) deleteAll(ctx context.Context) error {
	for _, s := range slices.DeleteFunc(slices.Clone(r.subjects), func(s *subject) bool { return s.last().Serial == 0 }) {
		if err := r.edit(ctx, s, deleted); err != nil {
			return err
		}
	}
	return r.hub.Load().Client.Delete(ctx, closedWindow())
}

func deleted(history.Version) history.Version { return history.Version{Tombstone: true} }

// audit holds the API servers' own logs against the history: a spoke may have
// deleted an object only as often as the watch, and so the checks, saw it go.
func (r *run) audit() error {
	for _, spoke := range r.spokes {
		writes, err := spoke.WritesSince(r.began, lab.SpokeUser)
		if err != nil {
			return err
		}
		for _, s := range r.subjects {
			s.mu.Lock()
			if logged, seen := deletions(writes, s.role), vanishings(s.history.Sightings, spoke.Name); logged > seen {
				r.violate(ruleDeleted, "%s: the audit log of %s has %d deletions, and the history %d", s.name, spoke.Name, logged, seen)
			}
			s.mu.Unlock()
		}
	}
	return nil
}

func deletions(writes lab.Writes, of role) (n int) {
	for _, w := range writes {
		if strings.HasPrefix(w.Verb, "delete") && w.Code < 300 && w.Name == of.name && w.Resource == of.form.objects {
			n++
		}
	}
	return n
}

func vanishings(sightings []history.Sighting, cluster string) (n int) {
	for _, seen := range sightings {
		if seen.Serial == 0 && seen.Place == (history.Place{Cluster: cluster, Name: history.Object}) {
			n++
		}
	}
	return n
}
