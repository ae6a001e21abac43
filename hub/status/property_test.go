package status

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/hubward/hubward/api/reasons"
	"github.com/hubward/hubward/internal/fleet/rollout"
)

var seeds = flag.Int("seeds", 6, "How many storms of slips to play.")

// storm makes random slips with labels, Secrets and deletions, beside edits, windows and
// changes of leader. It checks what clusters get against its own record of what they did.
type storm struct {
	*simulation
	*rand.Rand

	serial int

	// soaked is the content that the canary has kept for a soak, and approved that which
	// somebody has let out.
	canarySince      time.Time
	soaked, approved map[string]bool

	// disturbed is when labels last withdrew or altered the policy on each cluster, since the
	// last confirmation.
	disturbed map[*member]time.Time
	confirmed time.Time

	// returned is when the policy last came back, after which it ignores windows for an hour.
	returned time.Time

	seen map[string]int
}

// The last two clusters are stores.
const firstStore = 6

func TestNoSlipReachesTheFleet(t *testing.T) {
	seen := map[string]int{}
	for seed := range uint64(*seeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			simulate(t, func(sim *simulation) {
				s := &storm{
					simulation: sim, Rand: rand.New(rand.NewPCG(seed, 0)), seen: seen,
					soaked: map[string]bool{"v0p0": true}, approved: map[string]bool{"v0p0": true}, disturbed: map[*member]time.Time{},
				}
				s.play()
			})
		})
	}
	NewWithT(t).Expect(seen).To(And(
		HaveKey(reasons.RelabelHeld), HaveKey(reasons.RolledBack), HaveKey(reasons.AwaitingWindow), HaveKey(reasons.AwaitingApproval), HaveKey("undeleted"),
	), "the seeds should reach every guard")
}

func (s *storm) play() {
	s.openHourly(firstStore, firstStore+1)
	s.gets = s.check
	for range 300 {
		s.slip()
		s.step()
	}

	if s.catalog.Policy(mirrorKey) == nil {
		s.returned = time.Now()
		s.undelete()
	}
	s.label("region", "eu")
	s.label("member", "yes")
	s.setPassword("last")
	for range 250 {
		s.approveHead()
		s.confirmLabels()
		s.step()
	}
	s.Expect(s.regions() + s.passwords() + s.reason()).To(Equal(everywhereEU + strings.Repeat("last", 8) + reasons.ClustersReady))
}

func (s *storm) step() {
	s.pass(tick)
	if h := holdingOf(s.sites[0].apply); time.Since(s.canarySince) >= 2*time.Minute-tick {
		s.soaked[h.version+h.password] = true
	}
	if s.catalog.Policy(mirrorKey) != nil {
		s.seen[s.reason()]++
	}
}

func (s *storm) slip() {
	s.serial++
	n, one := s.IntN(200), 1+s.IntN(len(s.sites)-1)
	switch {
	case s.catalog.Policy(mirrorKey) == nil:
		if n < 40 {
			s.seen["undeleted"], s.returned = s.seen["undeleted"]+1, time.Now()
			s.undelete()
		}
	case n < 2:
		s.setVersion(fmt.Sprint("v", s.serial))
	case n < 4:
		s.setPassword(fmt.Sprint("p", s.serial))
	case n < 6:
		s.setPassword(fmt.Sprint("wrong", s.serial))
	case n < 8:
		s.label("region", "ue")
	case n < 18:
		s.label("region", "ue", one)
	case n < 24:
		s.label("member", "no", one)
	case n < 29:
		s.label("region", "eu")
		s.label("member", "yes")
	case n < 31:
		s.confirmLabels()
	case n < 32:
		s.deletePolicy()
	case n < 37:
		s.restart()
	case n < 70:
		s.approveHead()
	}
}

func (s *storm) approveHead() {
	if h := holdingOf(s.sites[0].apply); s.approve() {
		s.approved[h.version+h.password] = true
	}
}

func (s *storm) confirmLabels() {
	if s.confirm() {
		s.confirmed = time.Now()
		clear(s.disturbed)
	}
}

func (s *storm) check(site *member, next holding) {
	i, had, content := slices.Index(s.sites, site), holdingOf(site.apply), next.version+next.password
	what := fmt.Sprintf("at %s, %s went from %v to %v", time.Now().Format(time.TimeOnly), site.name, had, next)
	switch {
	case i == 0 && content != had.version+had.password:
		s.canarySince = time.Now()
	case i > 0 && content != "":
		s.Expect(next.password).NotTo(HavePrefix("wrong"), what)
		s.Expect(s.soaked).To(HaveKey(content), "%s before the canary had soaked", what)
		s.Expect(s.approved).To(HaveKey(content), "%s without an approval", what)
	}
	if i >= firstStore && had == (holding{}) && time.Since(s.returned) <= time.Hour+tick {
		return
	} else if i >= firstStore {
		s.Expect(time.Now().Minute()).To(BeNumerically(">=", 40), "%s outside its window", what)
		return // It may follow labels long after they have passed.
	}

	if next.region == "eu" {
		delete(s.disturbed, site)
	} else if had.region != "" && next.region != had.region && s.catalog.Policy(mirrorKey) != nil && time.Since(s.confirmed) > 2*tick {
		s.disturbed[site] = time.Now()
	}
	maps.DeleteFunc(s.disturbed, func(_ *member, at time.Time) bool { return time.Since(at) >= 10*time.Minute })
	s.Expect(len(s.disturbed)).To(BeNumerically("<=", rollout.DefaultBrake.Clusters), "%s, as one too many in ten minutes", what)
}
