package history

import (
	"fmt"
	"slices"
	"time"
)

const (
	// skew is how much later than its effect on a cluster a decision may be seen, through another watch.
	skew = 5 * time.Second

	// recovery is how long the hub may go by a report from before a cluster's etcd was restored.
	recovery = 2 * time.Minute
)

// Picks is what was told and seen of a policy's choice among its clusters.
type Picks struct {
	Count int

	// FailoverAfter is zero if the policy never fails over.
	FailoverAfter time.Duration

	Decisions []Decision
	Outages   []Outage
}

// Decision is a policy's status.picked.
type Decision struct {
	At time.Time

	// UID differs after a restore of the hub or of the policy, which both lose the status.
	UID string

	// Hub and Serial name a version that the hub had seen by then.
	Hub    int
	Serial Serial

	Clusters []string
}

// Outage is a time for which the hub had a cluster down as offline. Until is zero while it lasts.
type Outage struct {
	Cluster     string
	From, Until time.Time
}

// Move is the end of a cluster's pick.
type Move struct {
	At      time.Time
	Cluster string

	// Deselected and Offline are the causes that it had.
	Deselected, Offline bool
}

func (p *Policy) checkPicks() []Violation {
	if p.Picks == nil {
		return nil
	}
	violations := append(p.checkCopies(), p.checkOrder()...)
	for _, move := range p.Moves() {
		if !move.Deselected && !move.Offline {
			violations = append(violations, Violation{At: move.At, Rule: Flapped,
				Message: fmt.Sprintf("%s: %s lost its pick, although it was selected, and had not been offline for failoverAfter", p.Name, move.Cluster)})
		}
	}
	return violations
}

// checkCopies finds the copies that came to a cluster that was not picked, or left one that was. The
// decisions are to a copy what a policy's versions are to a cluster.
func (p *Policy) checkCopies() []Violation {
	copies := Policy{Name: p.Name, Versions: []Version{{}}, Rewinds: p.Rewinds}
	for _, d := range p.Picks.Decisions {
		copies.Versions = append(copies.Versions, Version{At: d.At.Add(-skew), Serial: 1, Clusters: d.Clusters})
	}
	if last := p.Versions[len(p.Versions)-1]; last.Tombstone {
		copies.Versions = append(copies.Versions, last)
	}
	for _, seen := range p.sightingsOf(Object) {
		seen.Serial = min(seen.Serial, 1)
		copies.Sightings = append(copies.Sightings, seen)
	}
	violations := copies.checkSightings()
	for i, v := range violations {
		violations[i].Message = fmt.Sprintf("%s: %s got a copy, and was not picked", p.Name, v.Cluster)
		if v.Rule == Withdrawn {
			violations[i].Message = fmt.Sprintf("%s: %s lost its copy while it was picked", p.Name, v.Cluster)
		}
	}
	return violations
}

// checkOrder finds the workloads that went while too few others had begun to work.
func (p *Policy) checkOrder() (violations []Violation) {
	working := map[string]bool{}
	for _, seen := range p.sightingsOf(Workload) {
		if seen.Serial != 0 {
			if !p.poisoned(seen.Serial) {
				working[seen.Place.Cluster] = true
			}
			continue
		}
		delete(working, seen.Place.Cluster)
		if versions := p.before(seen.At); len(working) < p.Picks.Count && !versions[len(versions)-1].Tombstone && !p.isRecovering(seen.At) {
			violations = append(violations, Violation{At: seen.At, Rule: BrokeFirst, Cluster: seen.Place.Cluster,
				Message: fmt.Sprintf("%s: the copy on %s went while %d of %d others worked", p.Name, seen.Place.Cluster, len(working), p.Picks.Count)})
		}
	}
	return violations
}

// isRecovering reports whether a restore of etcd has lately undone the coming or going of a workload.
func (p *Policy) isRecovering(at time.Time) bool {
	held := map[string]Serial{}
	for _, seen := range p.sightingsOf(Workload) {
		cluster := seen.Place.Cluster
		if (held[cluster] == 0 || seen.Serial == 0) && slices.ContainsFunc(p.Rewinds, func(r Rewind) bool {
			return r.Cluster == cluster && seen.At.After(r.Copied) && seen.At.Before(r.At) && !at.Before(r.At) && at.Sub(r.At) < recovery
		}) {
			return true
		}
		held[cluster] = seen.Serial
	}
	return false
}

// Moves returns each end of a pick, with its causes.
func (p *Policy) Moves() (moves []Move) {
	var last Decision
	pickedAt := map[string]time.Time{}
	for _, d := range p.Picks.Decisions {
		switch {
		case d.UID == last.UID:
		case p.Picks.FailoverAfter > 0:
			last = Decision{} // It may have had two copies, or given up on a silent cluster.
		case len(d.Clusters) == 0:
			continue // It must find its copy again, however long that takes.
		}
		for _, cluster := range d.Clusters {
			if !slices.Contains(last.Clusters, cluster) {
				pickedAt[cluster] = d.At
			}
		}
		for _, cluster := range last.Clusters {
			if !slices.Contains(d.Clusters, cluster) {
				moves = append(moves, Move{
					At: d.At, Cluster: cluster, Deselected: p.wasDeselected(cluster, last, d.At), Offline: p.Picks.wasOffline(cluster, pickedAt[cluster], d.At),
				})
			}
		}
		last = d
	}
	return moves
}

func (p *Policy) wasDeselected(cluster string, since Decision, until time.Time) bool {
	versions := p.before(until)
	first := slices.IndexFunc(versions, func(v Version) bool { return v.Hub == since.Hub && (v.Serial == since.Serial || since.Serial == 0) })
	return slices.ContainsFunc(versions[max(first, 0):], func(v Version) bool { return v.withdraws(cluster) })
}

func (p *Picks) wasOffline(cluster string, since, until time.Time) bool {
	return p.FailoverAfter > 0 && slices.ContainsFunc(p.Outages, func(o Outage) bool {
		if o.Until.IsZero() || o.Until.After(until) {
			o.Until = until
		}
		return o.Cluster == cluster && o.Until.After(since) && o.Until.Sub(o.From) >= p.FailoverAfter
	})
}
