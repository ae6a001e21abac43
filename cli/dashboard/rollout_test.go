package dashboard

import (
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/api/reasons"
	"github.com/hubward/hubward/internal/fleet/health"
)

// staged has the clusters a, b and c, each in a stage of its name.
func staged(cursor hubv1.RolloutStatus) *hubv1.TuningPolicy {
	policy := tuningOn("a", "b", "c")
	policy.Spec.Rollout = &hubv1.Rollout{}
	for _, name := range policy.Spec.Placement.ClusterNames {
		policy.Spec.Rollout.Stages = append(policy.Spec.Rollout.Stages,
			hubv1.Stage{Name: name, ClusterSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"name": name}}})
	}
	cursor.Revision = compile(policy).Plan.Head
	policy.Status.Rollout = &cursor
	return policy
}

func TestARolloutSaysWhereItStands(t *testing.T) {
	undone := &hubv1.Problem{Cause: hubv1.Cause{Reason: reasons.Undone}}
	for name, c := range map[string]struct {
		cursor    hubv1.RolloutStatus
		suspended bool
		phase     string
		state     health.State
		steps     []string
	}{
		"under way":           {hubv1.RolloutStatus{Phase: hubv1.RolloutProgressing, Stage: "b"}, false, "Progressing", health.Progressing, []string{"passed", "current", "ahead"}},
		"suspended":           {hubv1.RolloutStatus{Phase: hubv1.RolloutProgressing, Stage: "b"}, true, "Suspended", health.Waiting, []string{"passed", "current", "ahead"}},
		"suspended, and done": {hubv1.RolloutStatus{Phase: hubv1.RolloutComplete}, true, "Complete", health.Ready, []string{"passed", "passed", "passed"}},
		"stalled":             {hubv1.RolloutStatus{Phase: hubv1.RolloutUnproven, Stage: "a"}, false, "Unproven", health.Failed, []string{"current", "ahead", "ahead"}},
		"undone at the end":   {hubv1.RolloutStatus{Phase: hubv1.RolloutRolledBack, Failure: undone}, false, "RolledBack", health.Failed, []string{"undone", "undone", "undone"}},
		"undone half way":     {hubv1.RolloutStatus{Phase: hubv1.RolloutRolledBack, Stage: "b", Failure: undone}, false, "RolledBack", health.Failed, []string{"undone", "failed", "ahead"}},
	} {
		t.Run(name, func(t *testing.T) {
			g, policy := NewWithT(t), staged(c.cursor)
			policy.Spec.Suspend = c.suspended
			view := onlyPolicy(g, snapshotOf(policy, connected("a"), connected("b"), connected("c"))).Rollout
			g.Expect(view).To(And(HaveField("Phase", c.phase), HaveField("State", c.state)))
			var steps []string
			for _, stage := range view.Stages {
				steps = append(steps, stage.Step)
			}
			g.Expect(steps).To(Equal(c.steps))
		})
	}
}

func TestACompleteRolloutNamesAClusterThatHasFailedSince(t *testing.T) {
	g, policy := NewWithT(t), staged(hubv1.RolloutStatus{Phase: hubv1.RolloutComplete})
	view := onlyPolicy(g, snapshotOf(policy, connected("a"), reportOf(g, "a", policy, failedFor("DiskFull")))).Rollout
	g.Expect(view).To(And(HaveField("Phase", reasons.ClustersFailed), HaveField("State", health.Failed)))
	g.Expect(view.Failing).To(Equal([]hubv1.Problem{{Cluster: "a", Cause: hubv1.Cause{Reason: "DiskFull"}}}))
}

func TestOnlyTheNextStageWaitsForTheApproval(t *testing.T) {
	g := NewWithT(t)
	policy := staged(hubv1.RolloutStatus{Phase: hubv1.RolloutAwaitingApproval, Stage: "b", Begun: []hubv1.BegunStage{{Name: "a"}}})
	s := snapshotOf(policy, connected("a"), connected("b"), connected("c"))
	g.Expect(s.detail("b").Places).To(ConsistOf(HaveField("Why", "Its stage, b, waits for an approval.")))
	g.Expect(s.detail("c").Places).To(ConsistOf(And(HaveField("Why", "The rollout has not reached its stage, c."), HaveField("Object", ""))))
	g.Expect(onlyPolicy(g, s).Rollout.Approve).To(HaveSuffix("--stage b"))
}
