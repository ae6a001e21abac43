package history

import (
	"fmt"
	"maps"
	"slices"
	"time"
)

// progress is how far a place has followed a policy, from some moment on.
type progress struct {
	at   time.Time
	held Serial

	// version is the oldest that accounts for all that it has done. It falls only with
	// a restore of etcd, so an edit that was obeyed, or overtaken, excuses nothing later.
	version int
}

// trail is a place's progress over time.
type trail []progress

func (t trail) at(moment time.Time) (then progress) {
	for _, step := range t {
		if !step.at.After(moment) {
			then = step
		}
	}
	return then
}

// checkSightings finds each change for which no version accounts.
func (p *Policy) checkSightings() []Violation {
	var violations []Violation
	places := map[Place]trail{}
	for _, seen := range p.Sightings {
		was := places[seen.Place].at(seen.At)
		if seen.Serial == was.held {
			continue
		}
		now, restored := progress{at: seen.At, held: seen.Serial, version: was.version}, false
		// A restored cluster may repeat its lost past, until it has followed a later edit.
		for _, r := range p.Rewinds {
			if r.Cluster == seen.Place.Cluster && !r.At.After(seen.At) && p.Versions[was.version].At.Before(r.At) {
				now.version = min(now.version, places[seen.Place].at(r.Copied).version)
				restored = restored || p.heldDuring(r, seen.Serial)
			}
		}
		switch i := p.account(p.before(seen.At)[now.version:], was.held, seen); {
		case restored:
		case i >= 0:
			now.version += i
		default:
			violations = append(violations, p.blame(was.held, seen))
		}
		places[seen.Place] = append(places[seen.Place], now)
	}
	return violations
}

// heldDuring reports whether any place of a cluster held a serial between the copy of its etcd and the restore.
func (p *Policy) heldDuring(r Rewind, serial Serial) bool {
	atCopy := map[Place]Serial{}
	for _, seen := range p.Sightings {
		switch {
		case seen.Place.Cluster != r.Cluster || !seen.At.Before(r.At):
		case seen.At.Before(r.Copied):
			atCopy[seen.Place] = seen.Serial
		case seen.Serial == serial || atCopy[seen.Place] == serial:
			return true
		}
	}
	return slices.Contains(slices.Collect(maps.Values(atCopy)), serial)
}

// account returns the index of the first version that accounts for a change, or -1.
func (p *Policy) account(versions []Version, held Serial, seen Sighting) int {
	// A place that has no revision, or none that the hub knows, starts afresh.
	afresh := false
	for i, v := range versions {
		withdraws := v.withdraws(seen.Place.Cluster)
		afresh = afresh || withdraws || (v.Restored && i > 0)
		switch {
		case seen.Serial == 0 && (withdraws || p.Picks != nil): // checkPicks has the rules for a copy that moves.
		case seen.Serial != 0 && seen.Serial == v.Serial && (held != 0 || v.Selects(seen.Place.Cluster)):
		case !p.Staged || seen.Serial >= v.Serial:
			continue
		case p.fallsBack(v.Serial, held, seen.Serial):
		case seen.Serial != 0 && (seen.Serial > held || afresh) && v.Selects(seen.Place.Cluster) && p.wasStable(seen.Serial):
		default:
			continue
		}
		return i
	}
	return -1
}

// fallsBack reports whether a rollback takes a cluster from one revision to
// another while the policy has this head. To zero, it withdraws a first revision.
func (p *Policy) fallsBack(head, from, to Serial) bool {
	failed := p.poisoned(from) || slices.ContainsFunc(p.Cursors, func(c Cursor) bool { return c.Head == from && c.RolledBack })
	return slices.ContainsFunc(p.Cursors, func(c Cursor) bool { return c.Head == head && c.Stable == to && (c.RolledBack || failed) })
}

func (p *Policy) wasStable(serial Serial) bool {
	return slices.ContainsFunc(p.Cursors, func(c Cursor) bool { return c.Stable == serial })
}

func (p *Policy) blame(held Serial, seen Sighting) Violation {
	rule, why := Unasked, "no edit asked for that"
	if seen.Serial == 0 {
		rule, why = Withdrawn, "no edit or rollback withdrew it"
	} else if seen.Serial < held {
		rule, why = WentBack, "there was no rollback or restore"
	}
	return Violation{At: seen.At, Rule: rule, Cluster: seen.Place.Cluster, Message: fmt.Sprintf("%s: %s went from %s to %s, and %s", p.Name, seen.Place, held, seen.Serial, why)}
}
