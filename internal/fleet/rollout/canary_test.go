package rollout

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

func TestAStageThatMatchesNoClusterStalls(t *testing.T) {
	f, first, second := twoCanaries(t, func(f *fleet) {
		f.policy.Spec.Rollout.Stages[0].ClusterSelector = &metav1.LabelSelector{MatchLabels: map[string]string{"tier": "canery"}}
	})
	f.Expect(f.after(48 * time.Hour)).To(Equal(hubv1.RolloutStageEmpty))
	f.Expect(f.revisions()).To(Equal("aaaa"))

	second.Spoke.Labels["tier"] = "canery"
	f.Expect(f.settle()).To(Equal(hubv1.RolloutSoaking))
	second.Spoke.Labels["tier"] = first.Spoke.Labels["tier"]
	f.Expect(f.after(time.Hour)).To(Equal(hubv1.RolloutStageEmpty), "also when its last cluster leaves")
	stalled := f.cursor()
	f.after(time.Hour)
	f.Expect(f.cursor()).To(Equal(stalled), "and it writes nothing meanwhile")

	f.policy.Spec.Rollout.Stages[0].Optional = true
	f.Expect(f.settle()).To(Equal(hubv1.RolloutComplete))
}

func TestAStageWhoseClustersAnEarlierOneTookPasses(t *testing.T) {
	f, _, _ := twoCanaries(t, func(f *fleet) {
		f.policy.Spec.Rollout.Stages = []hubv1.Stage{{Name: "all"}, canaries}
	})
	f.Expect(f.settle()).To(Equal(hubv1.RolloutComplete))
}

func TestACanaryWithoutNodesProvesNothing(t *testing.T) {
	f, first, second := twoCanaries(t)
	first.NoNodes, second.NoNodes = true, true
	f.settle()
	f.Expect(f.after(time.Hour)).To(Equal(hubv1.RolloutUnproven))
	f.Expect(f.revisions()).To(Equal("bbaa"))

	second.NoNodes = false
	f.Expect(f.after(time.Second)).To(Equal(hubv1.RolloutSoaking), "the soak begins with the proof")
	f.after(time.Minute)
	f.Expect(f.revisions()).To(Equal("bbbb"))
}

func TestAStageWithASizeGrowsUntilAClusterHasNodes(t *testing.T) {
	f := newFleet(t, hubv1.Rollout{Stages: []hubv1.Stage{{Name: "one", Size: new(intstr.FromInt(1)), Soak: lasting(time.Hour)}}})
	for range 6 {
		f.join("")
	}
	f.establish("a")
	var reached int
	f.gets = func(m *member, _ string) {
		reached++
		m.NoNodes = reached < 3
	}
	f.edit("b")
	f.Expect(f.settle()).To(Equal(hubv1.RolloutSoaking))
	f.Expect(reached).To(Equal(3))
}

func TestNoToleranceLetsAStagePassWhoseClustersAllFailed(t *testing.T) {
	for name, change := range map[string]func(second *member){
		"both failed":                  func(m *member) { m.state = linkv1.State_STATE_FAILED },
		"the other has no such nodes":  func(m *member) { m.state, m.NoNodes = linkv1.State_STATE_READY, true },
		"the other has not been ready": func(*member) {},
	} {
		t.Run(name, func(t *testing.T) {
			f, first, second := twoCanaries(t, tolerating(intstr.FromInt(5)))
			first.state = linkv1.State_STATE_FAILED
			change(second)
			f.Expect(f.after(defaultTimeout)).To(Equal(hubv1.RolloutRollingBack))
			f.Expect(f.revisions()).To(Equal("aaaa"))
		})
	}
}

func TestASoakNeedsWordFromEachCanaryAfterItsEnd(t *testing.T) {
	f, first, _ := twoCanaries(t)
	f.settle()
	first.cutOff = true
	f.Expect(f.after(time.Minute)).To(Equal(hubv1.RolloutSoaking))
	f.Expect(f.plan().SoakEndedAt(first.Spoke)).NotTo(BeZero())
	f.Expect(f.plan().SoakEndedAt(f.clusters[3].Spoke)).To(BeZero())
	f.Expect(f.revisions()).To(Equal("bbaa"))

	first.cutOff = false
	f.after(time.Second)
	f.Expect(f.revisions()).To(Equal("bbbb"))
	f.Expect(f.cursor().SoakEndedAt).To(BeNil())
}

func TestOnlyAnApprovalCountsUnderApprovers(t *testing.T) {
	f, _, _ := twoCanaries(t, func(f *fleet) {
		f.policy.Spec.Rollout.Stages[0].RequireApproval, f.policy.Spec.Rollout.Approvers = true, &hubv1.Approvers{Groups: []string{"release"}}
	})
	f.policy.Annotations[hubv1.ApproveAnnotation] = Approval(f.cursor().ID, "canary")
	f.Expect(f.settle()).To(Equal(hubv1.RolloutAwaitingApproval))
}
