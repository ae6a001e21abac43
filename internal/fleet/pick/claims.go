package pick

import (
	"maps"
	"slices"
	"time"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/fleet/report"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/market"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/internal/wake"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

// claimLasts is how long a copy that is not ready counts against other namespaces. One that waits for
// days must not keep them off a cluster, and by then the cluster's own figure has any pods that it started.
const claimLasts = 10 * time.Minute

// claim is what one policy requires of one of its picked clusters.
type claim struct {
	key      kinds.Key
	id       names.Digest
	cluster  string
	requires market.Amounts
	lapsesAt time.Time
}

// claims has each claim twice.
type claims struct {
	byPolicy  map[kinds.Key][]claim
	byCluster map[string][]claim
}

// set replaces a policy's claims, and reports whether it had others.
func (c claims) set(key kinds.Key, spec *hubv1.Pick, picks hubv1.Picks) (changed bool) {
	var next []claim
	if len(spec.Requires) > 0 && picks.Pick != nil {
		id, requires := key.ID(), market.AmountsOf(spec.Requires)
		for _, picked := range picks.Pick.Clusters {
			next = append(next, claim{key, id, picked.Name, requires, picked.At.Add(claimLasts)})
		}
	}
	before := c.byPolicy[key]
	if slices.EqualFunc(before, next, func(a, b claim) bool {
		return a.cluster == b.cluster && a.lapsesAt.Equal(b.lapsesAt) && maps.Equal(a.requires, b.requires)
	}) {
		return false
	}
	for _, old := range before {
		if c.byCluster[old.cluster] = slices.DeleteFunc(c.byCluster[old.cluster], func(other claim) bool { return other.key == key }); len(c.byCluster[old.cluster]) == 0 {
			delete(c.byCluster, old.cluster)
		}
	}
	for _, added := range next {
		c.byCluster[added.cluster] = append(c.byCluster[added.cluster], added)
	}
	if c.byPolicy[key] = next; len(next) == 0 {
		delete(c.byPolicy, key)
	}
	return len(before) > 0
}

// room is Inputs.Room. What a cluster reports as free lacks the copies that are still on their way.
// And a namespace's policies together never require more than the cluster has, even if their
// workloads ask for less at present.
func (c claims) room(key kinds.Key, cluster string, resources []string, reported *report.Unpacked, now time.Time) []int64 {
	if reported.Free == nil {
		return nil
	}
	room, others := make([]int64, len(resources)), c.byCluster[cluster]
	for i, resource := range resources {
		allocatable := reported.Allocatable[resource]
		free, unclaimed := reported.Free[resource], allocatable
		for j := range others {
			other := &others[j]
			amount := other.requires[resource]
			switch {
			case other.key == key:
				continue
			case other.key.Namespace == key.Namespace:
				unclaimed -= amount
			case !now.Before(other.lapsesAt), amount > allocatable:
				continue // Such an amount was never found to fit, and comes from a later edit.
			}
			if state := reported.Entries.State(other.id); state != linkv1.State_STATE_READY && state != linkv1.State_STATE_FAILED {
				free -= amount
			}
		}
		room[i] = max(0, min(free, unclaimed))
	}
	return room
}

// untilOneLapses returns how long it is until a claim stops counting against a namespace, or zero.
func (c claims) untilOneLapses(namespace string, now time.Time) (wait time.Duration) {
	for key, own := range c.byPolicy {
		for _, claim := range own {
			if key.Namespace != namespace && now.Before(claim.lapsesAt) {
				wait = wake.Sooner(wait, claim.lapsesAt.Sub(now))
			}
		}
	}
	return wait
}
