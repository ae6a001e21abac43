package rollout

import (
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/intstr"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

// twoCanaries has two more clusters, and revision a. Its canaries were just given
// b, and soak for a minute.
func twoCanaries(t *testing.T, changes ...func(*fleet)) (f *fleet, first, second *member) {
	stage := canaries
	stage.Soak = lasting(time.Minute)
	f = newFleet(t, hubv1.Rollout{Stages: []hubv1.Stage{stage}})
	first, second = f.join("canary"), f.join("canary")
	f.join("")
	f.join("")
	f.establish("a")
	for _, change := range changes {
		change(f)
	}
	f.edit("b")
	f.after(time.Second)
	f.now = f.now.Add(time.Second)
	return f, first, second
}

func offline(indexes ...int) func(*fleet) {
	return func(f *fleet) {
		for _, i := range indexes {
			f.connect(f.clusters[i], false)
		}
	}
}

func tolerating(n intstr.IntOrString) func(*fleet) {
	return func(f *fleet) { f.policy.Spec.Rollout.MaxFailed = &n }
}

func TestSizesRoundUpAndTakeTheSameClustersEachTime(t *testing.T) {
	f := newFleet(t, hubv1.Rollout{Stages: []hubv1.Stage{
		{Name: "one", Size: new(intstr.FromInt(1))},
		{Name: "quarter", Size: new(intstr.FromString("25%")), RequireApproval: true},
		{Name: "all", RequireApproval: true},
	}})
	for range 10 {
		f.join("")
	}
	f.establish("a")
	var orders []string
	for _, revision := range []string{"b", "c"} {
		f.edit(revision)
		for _, want := range []int{1, 4} {
			f.Expect(f.settle()).To(Equal(hubv1.RolloutAwaitingApproval))
			f.Expect(strings.Count(f.revisions(), revision)).To(Equal(want))
			orders = append(orders, strings.Map(func(r rune) rune { return map[bool]rune{true: 'x', false: '.'}[string(r) == revision] }, f.revisions()))
			f.policy.Annotations[hubv1.ApproveAnnotation] = Approval(f.cursor().ID, f.cursor().Stage)
		}
		f.Expect(f.settle()).To(Equal(hubv1.RolloutComplete))
	}
	f.Expect(orders[2:]).To(Equal(orders[:2]))
}

func TestNoJoinerSlipsIntoAStageWithASize(t *testing.T) {
	f := newFleet(t, hubv1.Rollout{Stages: []hubv1.Stage{{Name: "most", Size: new(intstr.FromString("100%")), Soak: lasting(time.Hour)}}})
	f.join("")
	f.join("")
	f.establish("a")
	f.edit("b")
	f.settle()
	for range 8 {
		f.join("")
	}
	f.settle()
	f.Expect(f.revisions()).To(Equal("bbaaaaaaaa"))
}

func TestAWiderPlacementDoesNotFloodAStageWithASize(t *testing.T) {
	f := newFleet(t, hubv1.Rollout{Stages: []hubv1.Stage{{Name: "two", Size: new(intstr.FromInt(2)), Soak: lasting(time.Hour)}}})
	for range 40 {
		f.join("")
	}
	all := f.clusters
	f.clusters = all[38:]
	f.establish("a")
	f.edit("b")
	f.Expect(f.settle()).To(Equal(hubv1.RolloutSoaking))

	f.clusters, f.policy.Spec.Placement.ClusterNames = all, []string{"more"}
	f.edit("b")
	f.settle()
	f.Expect(strings.Count(f.revisions(), "b")).To(BeNumerically("<=", 4), "the two that had it, and two that are chosen afresh")
}

func TestASoakBeginsAgainWhenAClusterFalters(t *testing.T) {
	f, first, _ := twoCanaries(t)
	for range maxInterruptions {
		f.Expect(f.settle()).To(Equal(hubv1.RolloutSoaking))
		first.state = linkv1.State_STATE_PROGRESSING
		f.Expect(f.after(50 * time.Second)).To(Equal(hubv1.RolloutProgressing))
		f.Expect(f.revisions()).To(Equal("bbaa"))
	}
	f.settle()
	first.state = linkv1.State_STATE_PROGRESSING
	f.Expect(f.after(time.Second)).To(Equal(hubv1.RolloutRollingBack))
	f.Expect(f.cursor().Failure.Reason).To(Equal("Unstable"))
}

func TestAClusterThatWasOfflineBlocksNothing(t *testing.T) {
	f, first, _ := twoCanaries(t, offline(0))
	f.Expect(f.settle()).To(Equal(hubv1.RolloutSoaking))
	since := f.cursor().Since
	f.connect(first, true)
	f.Expect(f.after(time.Second)).To(Equal(hubv1.RolloutSoaking))
	f.Expect(f.revisions()).To(Equal("bbaa"))
	f.Expect(f.cursor().Since).To(Equal(since))
}

func TestAStageThatNobodyAnswersWaitsAndGivesALatecomerItsFullTime(t *testing.T) {
	f, first, _ := twoCanaries(t, offline(0, 1))
	f.Expect(f.after(time.Minute)).To(Equal(hubv1.RolloutAwaitingAnswer))
	f.Expect(f.after(time.Hour)).To(Equal(hubv1.RolloutUnanswered))
	f.Expect(f.revisions()).To(Equal("aaaa"))
	f.connect(first, true)
	f.after(time.Second)
	f.Expect(f.after(defaultTimeout - time.Second)).To(Equal(hubv1.RolloutProgressing))
	f.Expect(f.after(time.Second)).To(Equal(hubv1.RolloutRollingBack))
	f.Expect(f.cursor().Failure.Reason).To(Equal("TimedOut"))
}

func TestAClusterThatGoesSilentFailsAtTheTimeoutThoughItWasReady(t *testing.T) {
	f, first, _ := twoCanaries(t)
	f.settle()
	f.connect(first, false)
	f.Expect(f.after(time.Hour)).To(Equal(hubv1.RolloutProgressing))
	f.Expect(f.after(defaultTimeout)).To(Equal(hubv1.RolloutRollingBack))
	f.Expect(f.cursor().Failure).To(And(HaveField("Cluster", "edge-0"), HaveField("Reason", "WentSilent")))
	f.Expect(f.revisions()).To(Equal("baaa"))

	f.edit("c")
	f.policy.Spec.Rollout.Stages[0].RequireApproval = true
	f.connect(first, true)
	f.after(time.Second)
	f.Expect(f.revisions()).To(Equal("aaaa"), "it is rolled back, though another rollout has begun")
}

func TestMaxFailed(t *testing.T) {
	for name, tc := range map[string]struct {
		limit  intstr.IntOrString
		states [2]linkv1.State
		want   hubv1.RolloutPhase
	}{
		"allows so many":                 {intstr.FromInt(1), [2]linkv1.State{linkv1.State_STATE_FAILED, linkv1.State_STATE_READY}, hubv1.RolloutSoaking},
		"and no more":                    {intstr.FromInt(1), [2]linkv1.State{linkv1.State_STATE_FAILED, linkv1.State_STATE_FAILED}, hubv1.RolloutRollingBack},
		"counts those that time out":     {intstr.FromInt(1), [2]linkv1.State{linkv1.State_STATE_FAILED, linkv1.State_STATE_PROGRESSING}, hubv1.RolloutRollingBack},
		"and allows them":                {intstr.FromString("50%"), [2]linkv1.State{linkv1.State_STATE_READY, linkv1.State_STATE_PROGRESSING}, hubv1.RolloutSoaking},
		"rounds down":                    {intstr.FromString("49%"), [2]linkv1.State{linkv1.State_STATE_FAILED, linkv1.State_STATE_READY}, hubv1.RolloutRollingBack},
		"passes no stage that is silent": {intstr.FromInt(2), [2]linkv1.State{linkv1.State_STATE_PROGRESSING, linkv1.State_STATE_PROGRESSING}, hubv1.RolloutRollingBack},
		"a paused cluster is no failure": {intstr.FromInt(0), [2]linkv1.State{linkv1.State_STATE_PAUSED, linkv1.State_STATE_READY}, hubv1.RolloutSoaking},
	} {
		t.Run(name, func(t *testing.T) {
			f, first, second := twoCanaries(t, tolerating(tc.limit))
			first.state, second.state = tc.states[0], tc.states[1]
			f.Expect(f.after(defaultTimeout)).To(Equal(tc.want))
			f.Expect(f.after(time.Second)).To(Equal(tc.want))
		})
	}
}

func TestACanaryThatFailsInALaterStageFailsTheRevision(t *testing.T) {
	f, first, _ := twoCanaries(t)
	f.settle()
	f.after(time.Minute)
	f.Expect(f.revisions()).To(Equal("bbbb"))
	first.state = linkv1.State_STATE_FAILED
	f.Expect(f.after(time.Second)).To(Equal(hubv1.RolloutRollingBack))
	f.Expect(f.revisions()).To(Equal("aaaa"))
}

func TestAHaltedRevisionReachesNobodyElse(t *testing.T) {
	f, first, second := twoCanaries(t, offline(1), func(f *fleet) { f.policy.Spec.Rollout.OnFailure = hubv1.FailureHalt })
	first.state = linkv1.State_STATE_FAILED
	f.Expect(f.after(time.Second)).To(Equal(hubv1.RolloutHalted))
	first.state = linkv1.State_STATE_READY
	f.connect(second, true)
	f.join("canary")
	f.Expect(f.settle()).To(Equal(hubv1.RolloutHalted))
	f.Expect(f.revisions()).To(Equal("baaaa"))
}

func TestAFirstRevisionIsWithdrawnOnlyWhereItMadeTheObject(t *testing.T) {
	for name, restored := range map[string]bool{"by its policy": false, "by a policy restored without its revisions": true} {
		t.Run(name, func(t *testing.T) {
			f := newFleet(t, hubv1.Rollout{})
			made, adopted := f.join(""), f.join("")
			adopted.revision = "orphan"
			f.edit("a")
			f.after(time.Second)
			if restored {
				f.restore()
				f.history = nil
			}
			made.state = linkv1.State_STATE_FAILED
			f.Expect(f.after(time.Second)).To(Equal(hubv1.RolloutRollingBack))
			f.Expect(f.revisions()).To(Equal(map[bool]string{false: "-a", true: "aa"}[restored]))
		})
	}
}

func TestNothingIsWithdrawnWhereTheFailedRevisionNeverWent(t *testing.T) {
	f := newFleet(t, hubv1.Rollout{Stages: []hubv1.Stage{canaries}})
	canary, _, _ := f.join("canary"), f.join(""), f.join("")
	f.edit("a")
	f.after(time.Second)
	canary.state = linkv1.State_STATE_READY
	f.Expect(f.after(time.Second)).To(Equal(hubv1.RolloutProgressing))
	f.Expect(f.revisions()).To(Equal("aaa"))

	f.edit("b")
	f.after(time.Second)
	canary.state = linkv1.State_STATE_FAILED
	f.Expect(f.after(time.Second)).To(Equal(hubv1.RolloutRollingBack))
	f.Expect(f.revisions()).To(Equal("-aa"))
}

func TestAFirstStagedChangeGoesBackToWhatMostClustersHad(t *testing.T) {
	f := newFleet(t, hubv1.Rollout{Stages: []hubv1.Stage{canaries}})
	staged, canary, _, broken := f.policy.Spec.Rollout, f.join("canary"), f.join(""), f.join("")
	f.policy.Spec.Rollout = nil
	f.edit("a")
	f.after(time.Second)
	broken.state = linkv1.State_STATE_FAILED
	f.Expect(f.settle()).To(Equal(hubv1.RolloutProgressing))

	f.policy.Spec.Rollout, f.policy.Status.Clusters = staged, &hubv1.ClusterCount{Selected: 3, Ready: 2, Failed: 1}
	f.edit("b")
	f.after(time.Second)
	canary.state = linkv1.State_STATE_FAILED
	f.Expect(f.after(time.Second)).To(Equal(hubv1.RolloutRollingBack))
	f.Expect(f.revisions()).To(Equal("aaa"))
}

func TestNoClockRunsOutWhileTheHubLooksAway(t *testing.T) {
	f, _, _ := twoCanaries(t)
	f.policy.Spec.Suspend = true
	f.after(time.Second)
	f.policy.Spec.Suspend = false
	f.Expect(f.after(time.Hour)).To(Equal(hubv1.RolloutProgressing))

	f.leaderSince = f.now.Add(time.Hour)
	f.Expect(f.after(time.Hour)).To(Equal(hubv1.RolloutProgressing))
	f.Expect(f.after(leaderGrace)).To(Equal(hubv1.RolloutRollingBack))
}

func TestUndoGoesBackAsFarAsAskedAndTheHistoryKeepsItsLimit(t *testing.T) {
	f := newFleet(t, hubv1.Rollout{})
	f.policy.Spec.RevisionHistoryLimit = new(int32(2))
	only := f.join("")
	for _, revision := range []string{"a", "b", "c", "d"} {
		f.establish(revision)
	}
	for request, want := range map[string]string{"c-3": "d", "d-4/a": "d"} {
		f.policy.Annotations[hubv1.UndoAnnotation] = request
		f.settle()
		f.Expect(f.revisions()).To(Equal(want))
	}
	f.policy.Annotations[hubv1.UndoAnnotation] = "d-4/b"
	f.settle()
	f.Expect(f.revisions()).To(Equal("b"))

	for _, revision := range []string{"e", "f", "g"} {
		f.edit(revision)
		f.after(time.Second)
		only.state = linkv1.State_STATE_FAILED
		f.after(time.Second)
	}
	f.Expect(f.history).To(HaveExactElements(HaveField("Name", "b"), HaveField("Name", "f"), HaveField("Name", "g")))

	f.history = f.history[:1]
	f.Expect(f.settle()).To(Equal(hubv1.RolloutRollingBack), "deleting the failed revision must not ship it")
}

func TestTheBrake(t *testing.T) {
	type edit = func(*hubv1.TuningPolicy)
	for name, tc := range map[string]struct {
		impact  Impact
		change  edit
		cleared bool
		held    int32
	}{
		"holds most of a fleet":                     {impact: Impact{Selected: 1, Delivered: 20, Losing: 19}, held: 19},
		"and a swap for as many others":             {impact: Impact{Selected: 20, Delivered: 20, Losing: 20}, held: 20},
		"even before the clusters have said":        {impact: Impact{}, held: 20},
		"lets a quarter pass":                       {impact: Impact{Selected: 15, Delivered: 20, Losing: 5}, cleared: true},
		"but no more":                               {impact: Impact{Selected: 14, Delivered: 20, Losing: 6}, held: 6},
		"lets three pass":                           {Impact{Delivered: 3, Losing: 3}, func(p *hubv1.TuningPolicy) { p.Status.Clusters.Selected = 3 }, true, 0},
		"waits for reports after a restore":         {Impact{Unreported: 20}, func(p *hubv1.TuningPolicy) { p.Status = hubv1.PolicyStatus{} }, false, 0},
		"yields to this generation":                 {Impact{}, func(p *hubv1.TuningPolicy) { p.Annotations[hubv1.ConfirmWithdrawalAnnotation] = "3" }, true, 0},
		"and to no other":                           {Impact{}, func(p *hubv1.TuningPolicy) { p.Annotations[hubv1.ConfirmWithdrawalAnnotation] = "2" }, false, 20},
		"takes the policy's own thresholds":         {Impact{}, func(p *hubv1.TuningPolicy) { p.Spec.Brake = &hubv1.Brake{Percent: new(int32(100))} }, true, 0},
		"does not hold one placement a second time": {Impact{Delivered: 20, Losing: 20}, func(p *hubv1.TuningPolicy) { p.Spec.Placement.ClusterNames = nil }, true, 0},
	} {
		t.Run(name, func(t *testing.T) {
			g, policy := NewWithT(t), &hubv1.TuningPolicy{}
			policy.Generation, policy.Annotations = 2, map[string]string{}
			first := DefaultBrake.Clear(policy, nil, func(bool) Impact { return Impact{} })
			policy.Status = hubv1.PolicyStatus{ClearedGeneration: first.Generation, ClearedPlacement: first.Placement, Clusters: &hubv1.ClusterCount{Selected: 20}}
			policy.Generation, policy.Spec.Placement.ClusterNames = 3, []string{"typo"}
			if tc.change != nil {
				tc.change(policy)
			}
			got := DefaultBrake.Clear(policy, nil, func(bool) Impact { return tc.impact })
			cleared := got.Generation == 3
			g.Expect(cleared).To(Equal(tc.cleared))
			if tc.held == 0 {
				g.Expect(got.Held).To(BeNil())
			} else {
				g.Expect(got.Held).To(Equal(&hubv1.HeldWithdrawal{ID: "3", Clusters: tc.held, Of: 20}))
			}
		})
	}
}
