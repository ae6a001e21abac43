package rollout

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/intstr"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

// nature is what a revision does to a cluster.
type nature int

const (
	sound nature = iota
	fails
	hangs
	cutsOff

	// failsLate is ready at first, and fails within the canaries' soak.
	failsLate

	// sparesCanaries fails everywhere else.
	sparesCanaries
	natures
)

const (
	tick = 20 * time.Second
	soak = 2 * time.Minute
)

// storm plays random events against a fleet with the stages canary, some and
// rest. It checks what clusters get against its own record of what they did.
type storm struct {
	*fleet
	*rand.Rand

	size    int
	natures map[string]nature

	got, readySince map[*member]time.Time

	// proven are the revisions that a cluster of a tier kept ready through a soak.
	proven map[string]map[string]bool

	// good revisions have been Complete.
	good map[string]bool

	// failed are the revisions that the leader gave up, until someone asks for them
	// again. retried is the rollout for which someone has.
	failed  map[string]bool
	retried string

	// approved are the rollouts that may pass the gate, and takers the clusters
	// other than canaries that each has reached.
	approved map[string]bool
	takers   map[string]int
}

var seeds = flag.Int("seeds", 100, "How many storms to play.")

func TestNoStormGetsARevisionPastItsStage(t *testing.T) {
	endings := map[hubv1.RolloutPhase]int{}
	for seed := range uint64(*seeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { endings[newStorm(t, seed).play()]++ })
	}
	t.Log(endings)
	NewWithT(t).Expect(endings).To(HaveLen(3), "the seeds should reach every ending")
}

func newStorm(t *testing.T, seed uint64) *storm {
	s := &storm{
		Rand: rand.New(rand.NewPCG(seed, 0)), natures: map[string]nature{}, got: map[*member]time.Time{}, readySince: map[*member]time.Time{},
		proven: map[string]map[string]bool{"canary": {}, "": {}}, good: map[string]bool{}, failed: map[string]bool{}, approved: map[string]bool{}, takers: map[string]int{},
	}
	s.size = 1 + s.IntN(3)
	first := canaries
	first.Soak = lasting(soak)
	s.fleet = newFleet(t, hubv1.Rollout{
		Stages:    []hubv1.Stage{first, {Name: "some", Size: new(intstr.FromInt(s.size)), Soak: lasting(soak), RequireApproval: s.IntN(2) == 0}},
		Timeout:   lasting(4 * time.Minute),
		OnFailure: []hubv1.FailurePolicy{hubv1.FailureRollback, hubv1.FailureHalt}[s.IntN(2)],
	})
	s.policy.Spec.RevisionHistoryLimit = new(int32(100))
	s.gets = s.check
	s.join("canary")
	for range 2 + s.IntN(8) {
		s.joinAny()
	}
	s.editAnew()
	return s
}

func (s *storm) joinAny() { s.join([]string{"canary", "", "", ""}[s.IntN(4)]) }

func (s *storm) editAnew() {
	name := fmt.Sprint("r", len(s.natures))
	s.natures[name] = nature(max(0, s.IntN(2*int(natures))-int(natures)))
	s.edit(name)
}

func (s *storm) play() hubv1.RolloutPhase {
	for range 200 {
		s.disturb()
		s.tick(s.IntN(20) == 0)
	}
	s.policy.Spec.Suspend = false
	for range 100 {
		for _, m := range s.clusters {
			s.connect(m, true)
		}
		s.approve()
		s.tick(false)
	}

	cursor := s.cursor()
	s.Expect(cursor.Phase).To(BeElementOf(hubv1.RolloutComplete, hubv1.RolloutHalted, hubv1.RolloutRollingBack))
	if cursor.Phase != hubv1.RolloutComplete {
		s.Expect(cursor.Failure.Reason).NotTo(BeEmpty())
	}
	for _, m := range s.clusters {
		if cursor.Phase != hubv1.RolloutHalted && cursor.StableRevision != "" {
			s.Expect(m.revision).To(Equal(cursor.StableRevision), "%s has not converged", m.Spoke.Name)
		}
	}
	return cursor.Phase
}

func (s *storm) disturb() {
	m := s.clusters[s.IntN(len(s.clusters))]
	switch n := s.IntN(200); {
	case n < 5:
		s.editAnew()
	case n < 7:
		if earlier := fmt.Sprint("r", s.IntN(len(s.natures))); earlier != s.head {
			delete(s.failed, earlier)
			s.edit(earlier)
		}
	case n < 10:
		s.joinAny()
	case n < 16:
		s.connect(m, false)
	case n < 90:
		s.connect(m, true)
	case n < 120:
		s.approve()
	case n < 122:
		s.restore()
	case n < 124:
		s.retried = s.history.Latest().ID()
		s.policy.Annotations[hubv1.RetryAnnotation] = s.retried
		delete(s.failed, s.head)
	case n < 125:
		s.policy.Annotations[hubv1.UndoAnnotation] = s.history.Latest().ID()
	case n < 127, n < 160 && s.policy.Spec.Suspend:
		s.policy.Spec.Suspend = !s.policy.Spec.Suspend
		s.policy.Generation++
	}
}

func (s *storm) approve() {
	if cursor := s.cursor(); cursor != nil && cursor.Phase == hubv1.RolloutAwaitingApproval {
		s.policy.Annotations[hubv1.ApproveAnnotation], s.approved[cursor.ID] = Approval(cursor.ID, cursor.Stage), true
	}
}

func (s *storm) tick(leaderDies bool) {
	s.now = s.now.Add(tick)
	for _, m := range s.clusters {
		s.react(m)
	}
	s.lead(leaderDies)
	if latest := s.history.Latest(); latest.IsGood() {
		s.Expect(s.natures[latest.Name]).To(Or(Equal(sound), Satisfy(s.harmless)), "%s was called good", latest.Name)
		s.good[latest.Name] = true
	} else if latest.Outcome.HasFailed() && latest.ID() != s.retried {
		s.failed[latest.Name] = true
	}
	s.serve()
}

// harmless reports whether no cluster of the fleet could show the fault.
func (s *storm) harmless(n nature) bool {
	for _, m := range s.clusters {
		if m.Spoke.Labels["tier"] == "" {
			return s.good[s.head] && n == sparesCanaries
		}
	}
	return n == sparesCanaries
}

// react has a connected cluster report what its revision does to it.
func (s *storm) react(m *member) {
	tier, n := m.Spoke.Labels["tier"], s.natures[m.revision]
	switch {
	case !m.Connected, m.revision == "", n == hangs:
	case n == cutsOff:
		s.connect(m, s.now.Sub(s.got[m]) > tick) // It stays away until someone brings it back.
	case n == fails, n == sparesCanaries && tier == "", n == failsLate && s.now.Sub(s.got[m]) > soak/2:
		m.state = linkv1.State_STATE_FAILED
	default:
		m.state = linkv1.State_STATE_READY
	}
	if !m.Connected || m.state != linkv1.State_STATE_READY {
		delete(s.readySince, m)
	} else if since, ok := s.readySince[m]; !ok {
		s.readySince[m] = s.now
	} else if s.now.Sub(since) >= soak {
		s.proven[tier][m.revision] = true
	}
}

func (s *storm) check(m *member, revision string) {
	s.got[m] = s.now
	delete(s.readySince, m)
	if revision == "" {
		s.Expect(s.history.Stable()).To(BeEmpty(), "%s lost the policy, though a revision is good", m.Spoke.Name)
		s.Expect(s.history[s.history.index(m.revision)].Outcome).To(Equal(hubv1.RolloutRollingBack), "%s lost %s, which has not failed", m.Spoke.Name, m.revision)
		return
	}
	if revision == s.history.Stable() {
		s.Expect(s.good).To(HaveKey(revision))
		return
	}
	id := s.history.Latest().ID()
	what := fmt.Sprintf("%s got %s in %s", m.Spoke.Name, revision, id)
	s.Expect(revision).To(Equal(s.head), what)
	s.Expect(s.failed).NotTo(HaveKey(revision), "%s, which had failed", what)
	if m.Spoke.Labels["tier"] == "canary" {
		return
	}
	s.Expect(s.natures[revision]).To(BeElementOf(sound, sparesCanaries), "%s, which harms the canaries", what)
	s.Expect(s.proven["canary"]).To(HaveKey(revision), "%s before a canary had soaked", what)
	if s.policy.Spec.Rollout.Stages[1].RequireApproval {
		s.Expect(s.approved).To(HaveKey(id), "%s without an approval", what)
	}
	// A restore chooses the stage's clusters again.
	batch := id + string(s.policy.UID)
	if s.takers[batch]++; s.takers[batch] > s.size {
		s.Expect(s.proven[""]).To(HaveKey(revision), "%s before the second stage had soaked", what)
	}
}
