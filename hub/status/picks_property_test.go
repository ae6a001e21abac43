package status

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/kinds"
)

// churn plays random joins, outages, faults, drains, edits and changes of leader. It judges the
// hub by its own record of what it did, and by what the clusters really run.
type churn struct {
	*world
	*rand.Rand

	serial int

	// troubledSince is when each cluster went offline or broke.
	troubledSince map[string]time.Time

	seen map[string]int
}

var churned = []string{"one", "two", "three"}

func TestReadyCopiesAreKeptAndNothingMovesWithoutACause(t *testing.T) {
	seen := map[string]int{}
	for seed := range uint64(*seeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			inWorld(t, func(w *world) {
				(&churn{world: w, Rand: rand.New(rand.NewPCG(seed, 1)), troubledSince: map[string]time.Time{}, seen: seen}).play()
			})
		})
	}
	NewWithT(t).Expect(seen).To(And(HaveKey("offline"), HaveKey("broken"), HaveKey("drained"), HaveKey("count"), HaveKey("withdrawn")), "the seeds should reach every cause")
}

func (c *churn) play() {
	c.join("a 9", "b 8", "c 7", "d 6", "e 5", "f 4", "g 4")
	for i, name := range churned {
		pick := failingOver(int32(i + 1))
		pick.Requires, pick.FailoverAfter.Duration = cpus(1), time.Minute
		c.place(name, pick)
	}
	c.withdraws = c.checkWithdrawal
	for range 200 {
		c.disturb()
		c.step()
	}

	// While one cluster stays away and another stays broken, every policy must get all of its copies.
	for _, name := range c.names() {
		c.mend(name)
	}
	c.trouble("a", func(s *site) { c.disconnect(s.name) })
	for range 40 {
		c.step()
	}
	c.trouble("b", func(s *site) { s.broken = true })
	for range 40 {
		c.step()
	}
	for _, name := range churned {
		c.Expect(c.serving(keyOf(name), nil)).To(BeEquivalentTo(c.count(name)), c.says(name))
	}
}

func (c *churn) names() []string { return slices.Sorted(maps.Keys(c.sites)) }

func (c *churn) count(policy string) int { return int(c.policy(policy).Spec.Placement.Pick.Count) }

func (c *churn) trouble(name string, cause func(*site)) {
	if _, troubled := c.troubledSince[name]; !troubled {
		c.troubledSince[name] = time.Now()
		cause(c.sites[name])
	}
}

func (c *churn) mend(name string) {
	delete(c.troubledSince, name)
	c.sites[name].broken, c.sites[name].slow = false, false
	c.editSpoke(name, func(s *hubv1.Spoke) { s.Spec.Drain = false })
	c.connect(name)
}

func (c *churn) disturb() {
	c.serial++
	n, cluster, policy := c.IntN(100), c.names()[c.IntN(len(c.sites))], churned[c.IntN(len(churned))]
	switch {
	case n < 5:
		c.trouble(cluster, func(s *site) { c.disconnect(s.name) })
	case n < 8:
		c.trouble(cluster, func(s *site) { s.broken = true })
	case n < 10:
		c.drain(cluster)
	case n < 12:
		c.sites[cluster].slow = true
	case n < 35:
		c.mend(cluster)
	case n < 36:
		c.join(fmt.Sprint("new-", c.serial, " 20"))
	case n < 42:
		c.sites[cluster].cpus = 4 + c.Int64N(20)
	case n < 45:
		c.edit(policy, func(p *hubv1.BundlePolicy) { setVersion(p, fmt.Sprint(c.serial)) })
	case n < 48:
		c.edit(policy, func(p *hubv1.BundlePolicy) { p.Spec.Placement.Pick.Count = 1 + c.Int32N(3) })
	case n < 51:
		c.replaceLeader()
	}
}

// step checks that each cluster which loses its pick gave a cause.
func (c *churn) step() {
	before := map[string][]string{}
	for _, name := range churned {
		before[name] = c.policy(name).Status.Picked
	}
	c.pass(beat)
	for _, name := range churned {
		picked := c.policy(name).Status.Picked
		c.Expect(len(picked)).To(And(BeNumerically("<=", c.count(name)), BeNumerically(">=", min(len(before[name]), c.count(name)))))
		surplus := len(before[name]) - c.count(name)
		for _, cluster := range before[name] {
			if slices.Contains(picked, cluster) {
				continue
			}
			cause := c.causeOf(cluster)
			if cause == "" && surplus > 0 {
				cause, surplus = "count", surplus-1
			}
			c.Expect(cause).NotTo(BeEmpty(), "%s moved off %s at step %d", name, cluster, c.serial)
			c.seen[cause]++
		}
	}
}

func (c *churn) causeOf(cluster string) string {
	switch since, troubled := c.troubledSince[cluster]; {
	case c.api.catalog.Spoke(cluster).Spec.Drain:
		return "drained"
	case !troubled || time.Since(since) < time.Minute:
		return ""
	case c.sites[cluster].broken:
		return "broken"
	default:
		return "offline"
	}
}

// serving counts the ready copies on connected clusters, but for one.
func (c *churn) serving(key kinds.Key, except *site) (n int) {
	for _, s := range c.sites {
		if s != except && s.closedAt == nil && s.serves(key) {
			n++
		}
	}
	return n
}

// checkWithdrawal never lets a ready copy go unless enough others remain, nor any other unless
// the one that replaces it really runs.
func (c *churn) checkWithdrawal(from *site, key kinds.Key) {
	c.seen["withdrawn"]++
	if c.serving(key, from) >= c.count(key.Name) {
		return
	}
	replacement := c.sites[c.api.catalog.Policy(key).LeavingOf(from.name).ReplacedBy]
	c.Expect(!from.serves(key) && replacement != nil && replacement.closedAt == nil && replacement.serves(key)).To(BeTrue(),
		"%s left %s at step %d with no copy in its place", key.Name, from.name, c.serial)
}
