package history

import (
	"fmt"
	"slices"
)

// progress is how far a place has followed a policy.
type progress struct {
	held Serial

	// version is the oldest that accounts for all that it has done. It never
	// falls, so an edit that was obeyed, or overtaken, excuses nothing later.
	version int
}

// checkSightings finds each change for which no version accounts.
func (p *Policy) checkSightings() []Violation {
	var violations []Violation
	places := map[Place]progress{}
	for _, seen := range p.Sightings {
		was := places[seen.Place]
		if seen.Serial == was.held {
			continue
		}
		now := progress{held: seen.Serial, version: was.version}
		if i := p.account(p.before(seen.At)[was.version:], was.held, seen); i >= 0 {
			now.version += i
		} else {
			violations = append(violations, p.blame(was.held, seen))
		}
		places[seen.Place] = now
	}
	return violations
}

// account returns the index of the first version that accounts for a change, or -1.
func (p *Policy) account(versions []Version, held Serial, seen Sighting) int {
	// A place that has no revision, or none that the hub knows, starts afresh.
	afresh := false
	for i, v := range versions {
		withdraws := v.withdraws(seen.Place.Cluster)
		afresh = afresh || withdraws || (v.Restored && i > 0)
		switch {
		case seen.Serial == 0 && withdraws:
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
	return Violation{At: seen.At, Rule: rule, Message: fmt.Sprintf("%s: %s went from %s to %s, and %s", p.Name, seen.Place, held, seen.Serial, why)}
}
