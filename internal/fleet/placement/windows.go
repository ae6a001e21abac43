package placement

import (
	"slices"
	"strings"
	"time"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/fleet/revision"
	"github.com/hubward/hubward/internal/fleet/rollout"
	"github.com/hubward/hubward/internal/fleet/window"
	"github.com/hubward/hubward/internal/kinds"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

// joiningFor is how long a new cluster gets the policies that it finds, whatever its windows.
// A policy that returns after its deletion has as long.
const joiningFor = time.Hour

func (c *Catalog) setWindow(obj *hubv1.MaintenanceWindow, deleted bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.windows = slices.DeleteFunc(c.windows, func(w *window.Window) bool { return w.Name() == obj.Name })
	if !deleted {
		c.windows = append(c.windows, window.New(obj))
		slices.SortFunc(c.windows, func(a, b *window.Window) int { return strings.Compare(a.Name(), b.Name()) })
	}
	c.windowsChangedAt = time.Now()
	for key := range c.policies {
		c.notify(key, true)
	}
	for key := range c.tombstones {
		c.notify(key, true)
	}
}

// WindowsOf returns the MaintenanceWindows that select any of these spokes, by name.
func (c *Catalog) WindowsOf(spokes []*hubv1.Spoke) (found []*hubv1.MaintenanceWindow) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	for _, w := range c.windows {
		if slices.ContainsFunc(spokes, func(spoke *hubv1.Spoke) bool { return len(window.CalendarOf([]*window.Window{w}, spoke)) > 0 }) {
			found = append(found, w.Object())
		}
	}
	return found
}

// target returns the place of one of a spoke's objects, with its windows. policy is nil if
// there is none. The caller holds mu.
func (c *Catalog) target(policy *Policy, key kinds.Key, spoke *hubv1.Spoke) Target {
	target := Target{Cluster: spoke.Name, Spoke: spoke, Key: key}
	if len(c.windows) == 0 || c.isUrgent(policy, key) {
		return target
	}
	now := time.Now()
	target.Calendar = window.CalendarOf(c.windows, spoke)
	if target.Window = target.Calendar.At(now); target.Window.Closed && policy != nil {
		joined, err := time.Parse(time.RFC3339, spoke.Annotations[hubv1.JoinedAtAnnotation])
		target.joining = err == nil && now.Sub(joined) < joiningFor && !policy.Object.GetCreationTimestamp().After(joined)
		returned := policy.returnedAt()
		target.returning = now.Sub(returned) < joiningFor
		if target.joining && (!target.returning || joined.Before(returned)) {
			target.exemptUntil = joined.Add(joiningFor)
		} else if target.returning {
			target.exemptUntil = returned.Add(joiningFor)
		}
	}
	return target
}

// returnedAt returns when the policy last came back after a deletion, or the zero time.
func (p *Policy) returnedAt() (at time.Time) {
	for _, stored := range p.Revisions {
		for _, d := range stored.Decisions {
			if d.Annotation == revision.Returned && d.At.After(at) {
				at = d.At.Time
			}
		}
	}
	return at
}

func (c *Catalog) isUrgent(policy *Policy, key kinds.Key) bool {
	if policy != nil {
		return policy.Object.GetPolicySpec().Urgent
	}
	return slices.ContainsFunc(c.tombstones[key], func(t *hubv1.Tombstone) bool { return t.Spec.Urgent })
}

// AwaitingWindow returns the clusters that a policy no longer selects, and that keep it until their
// window opens. observed returns what a cluster has reported.
func (c *Catalog) AwaitingWindow(policy *Policy, observed func(cluster string, key kinds.Key) rollout.Observed) (leaving []hubv1.Problem) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if len(c.windows) == 0 || policy.MissingGrant() != nil {
		return nil
	}
	for _, spoke := range c.spokes {
		if spoke = c.viewOf(policy, spoke); policy.Selects(spoke) || policy.awaitsRelease(spoke) {
			continue
		}
		if has := observed(spoke.Name, policy.Key); has.Exists {
			if target := c.target(policy, policy.Key, spoke); policy.AwaitsWindow(target, has) {
				leaving = append(leaving, hubv1.Problem{Cluster: spoke.Name, Cause: target.Calendar.Cause(target.Window)})
			}
		}
	}
	return leaving
}

// AwaitsWindow reports whether a change to a target would have to wait. p is nil for a
// policy that is gone.
func (p *Policy) AwaitsWindow(target Target, observed rollout.Observed) bool {
	if !observed.Exists {
		return target.Window.Closed && !target.joining && !target.returning
	}
	return target.Window.Closed && !p.isRolledBack(target.Spoke, observed)
}

// isRolledBack reports whether a cluster has a revision that must be taken back.
func (p *Policy) isRolledBack(spoke *hubv1.Spoke, observed rollout.Observed) bool {
	if p == nil || p.Plan == nil {
		return false
	}
	has, cursor := p.ObservedRevision(spoke, observed), p.Plan.Cursor
	switch {
	case has.Outcome.RollsBack():
		return true
	case !observed.Exists, cursor == nil, !cursor.Phase.RollsBack():
		return false
	case has.Name == "":
		// Without stages, the hub no longer knows a hash once a Secret or a label has changed.
		return !p.Plan.Staged() && cursor.Phase != hubv1.RolloutRolledBack
	default:
		return has.Name == p.Plan.Head || p.Plan.History.FollowsStable(has)
	}
}

// awaitWindow turns a change that must wait into Keep.
func (p *Policy) awaitWindow(d Decision, target Target, observed rollout.Observed) Decision {
	changes := (d.Action == Apply && d.Apply.GetHash() != observed.Hash) || (d.Action == Withdraw && observed.Exists)
	if !changes || !p.AwaitsWindow(target, observed) {
		return d
	}
	cause := target.Calendar.Cause(target.Window)
	waits := Decision{Action: Keep, Why: cause.Message, Window: &cause, Until: target.Window.Until}
	if d.Action == Apply && observed.Exists {
		waits.Renew = p.renew(target.Spoke, observed, d.Apply)
	}
	return waits
}

// renew returns what a cluster may take of a change that waits, or nil. It offers the
// cluster's own revision if that has changed, since the next may not name the same Secrets.
func (p *Policy) renew(spoke *hubv1.Spoke, observed rollout.Observed, next *linkv1.Apply) *linkv1.Renew {
	if has, known := p.Plan.RevisionOf(observed); known && p.Plan.Staged() {
		if own, fault := p.apply(has.Name, spoke, observed); fault == nil && own.GetHash() != observed.Hash {
			next = own
		}
	}
	return &linkv1.Renew{
		Apply: next, PartialHash: rollout.PartialHash(observed, next.GetHash()),
		AllContent: p.Plan.Staged() && !rollout.StagesSecrets(p.Object),
	}
}
