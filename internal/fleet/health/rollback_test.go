package health

import (
	"context"
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/fleet/placement"
	"github.com/hubward/hubward/internal/fleet/render"
	"github.com/hubward/hubward/internal/fleet/report"
	"github.com/hubward/hubward/internal/fleet/revision"
	"github.com/hubward/hubward/internal/fleet/rollout"
	"github.com/hubward/hubward/internal/kinds"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

// toCatalog puts the revisions that are saved in a catalog.
type toCatalog struct {
	client.Writer

	catalog *placement.Catalog
}

func (w toCatalog) Create(_ context.Context, obj client.Object, _ ...client.CreateOption) error {
	w.catalog.Add(obj)
	return nil
}

// undone returns a policy whose second revision has this outcome, and the hashes of
// its good revision and of that one.
func undone(t *testing.T, stages *hubv1.Rollout, outcome hubv1.RolloutPhase) (_ *placement.Policy, good, bad uint64) {
	g, catalog := NewWithT(t), placement.NewCatalog("hub")
	obj := everywhere().Object.(*hubv1.TuningPolicy)
	obj.Spec.Rollout = stages
	for i, outcome := range []hubv1.RolloutPhase{hubv1.RolloutComplete, outcome} {
		obj.Spec.Template.Sysctls = map[string]spokev1.SysctlValue{"vm.swappiness": spokev1.SysctlValue(outcome)}
		content, name, err := render.ContentOf(kinds.OfPolicy(obj), obj)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(revision.Save(t.Context(), toCatalog{catalog: catalog}, "hub", tunedKey, nil, revision.Wanted{History: rollout.History{{Name: name, Number: int64(i + 1), Outcome: outcome}}, Content: content})).To(Succeed())
	}
	catalog.Add(obj)
	policy := catalog.Policy(tunedKey)
	plan, _ := policy.Plan.Step(rollout.Inputs{})
	policy = policy.WithPlan(plan)
	good, _ = policy.Check(plan.Cursor.StableRevision, &hubv1.Spoke{}, rollout.Observed{})
	bad, _ = policy.Check(plan.Head, &hubv1.Spoke{}, rollout.Observed{})
	return policy, good, bad
}

func TestWhenARollbackHasEnded(t *testing.T) {
	const (
		underWay, blocked, ended      = hubv1.RolloutRollingBack, hubv1.RolloutRollbackBlocked, hubv1.RolloutRolledBack
		ready, moving, broken, paused = linkv1.State_STATE_READY, linkv1.State_STATE_PROGRESSING, linkv1.State_STATE_FAILED, linkv1.State_STATE_PAUSED
	)
	for name, tc := range map[string]struct {
		was, want                                hubv1.RolloutPhase
		state                                    linkv1.State
		holdsBad, offline, suspended, unreported bool
	}{
		"back, and ready":                  {was: underWay, state: ready, want: ended},
		"offline, and never had it":        {was: underWay, state: ready, offline: true, want: ended},
		"not back yet":                     {was: underWay, state: ready, holdsBad: true, want: underWay},
		"back, but not on every node":      {was: underWay, state: moving, want: underWay},
		"back, and failing":                {was: underWay, state: broken, want: blocked},
		"paused":                           {was: underWay, state: paused, want: blocked},
		"offline, and has it":              {was: underWay, state: ready, holdsBad: true, offline: true, want: blocked},
		"suspended":                        {was: underWay, state: ready, holdsBad: true, suspended: true, want: blocked},
		"unheard of since a restore":       {was: underWay, offline: true, unreported: true, want: blocked},
		"a node joins afterwards":          {was: ended, state: moving, want: ended},
		"a restore afterwards":             {was: ended, offline: true, unreported: true, want: ended},
		"recorded as ended, and still bad": {was: ended, state: ready, holdsBad: true, want: underWay},
	} {
		for mode, stages := range map[string]*hubv1.Rollout{"at once": nil, "staged": {}} {
			t.Run(name+"/"+mode, func(t *testing.T) {
				policy, hash, bad := undone(t, stages, tc.was)
				policy.Object.GetPolicySpec().Suspend = tc.suspended
				c := Cluster{Target: spokeThatIs("edge", metav1.ConditionTrue), Unreported: tc.unreported}
				c.Spoke.Annotations = map[string]string{hubv1.KeyAnnotation: "pinned"}
				if tc.offline {
					c.Spoke.Status.Conditions[0].Status = metav1.ConditionFalse
				}
				if tc.holdsBad {
					hash = bad
				}
				if !tc.unreported {
					c.Entry = report.Entry{PackedObjectStatus: &linkv1.PackedObjectStatus{Hash: hash, State: tc.state}}
				}
				NewWithT(t).Expect(RollbackOf(policy, []Cluster{c}).Phase()).To(Equal(tc.want))
			})
		}
	}
}

func TestARollbackWaitsOnlyForTheStagesThatHadBegun(t *testing.T) {
	g := NewWithT(t)
	policy, good, _ := undone(t, &hubv1.Rollout{Stages: []hubv1.Stage{{
		Name: "canary", ClusterSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"tier": "canary"}},
	}}}, "")
	clusters := []Cluster{{Target: spokeThatIs("canary", metav1.ConditionTrue)}, {Target: spokeThatIs("unwell", metav1.ConditionTrue)}}
	clusters[0].Spoke.Labels = map[string]string{"tier": "canary"}
	for _, state := range []linkv1.State{linkv1.State_STATE_UNSPECIFIED, linkv1.State_STATE_FAILED, linkv1.State_STATE_UNSPECIFIED} {
		plan, _ := policy.Plan.Step(rollout.Inputs{Clusters: []rollout.Cluster{
			{Spoke: clusters[0].Spoke, Connected: true, State: state}, {Spoke: clusters[1].Spoke, Connected: true},
		}})
		policy = policy.WithPlan(plan)
	}
	for i := range clusters {
		clusters[i].Entry.PackedObjectStatus = &linkv1.PackedObjectStatus{Hash: good, State: linkv1.State_STATE_PROGRESSING}
	}
	g.Expect(policy.Plan.Cursor.Phase).To(Equal(hubv1.RolloutRollingBack))
	g.Expect(RollbackOf(policy, clusters).Phase()).To(Equal(hubv1.RolloutRollingBack))
	clusters[0].Entry.State = linkv1.State_STATE_READY
	g.Expect(RollbackOf(policy, clusters).Phase()).To(Equal(hubv1.RolloutRolledBack))
}

func TestAnUndoThatFailsOpensARollbackAgain(t *testing.T) {
	policy, _, _ := undone(t, &hubv1.Rollout{}, hubv1.RolloutRolledBack)
	c := Cluster{Target: spokeThatIs("edge", metav1.ConditionTrue), Entry: report.Entry{
		PackedObjectStatus: &linkv1.PackedObjectStatus{State: linkv1.State_STATE_FAILED}, Causes: []hubv1.Cause{{Node: "node-a", Reason: reasons.WithdrawalBlocked}},
	}}
	NewWithT(t).Expect(RollbackOf(policy, []Cluster{c}).blocked).To(ConsistOf(HaveField("Node", "node-a")))
}

func TestWhatAProgressingClusterWaitsFor(t *testing.T) {
	g := NewWithT(t)
	awaited := func(progressing int32, named ...string) string {
		status := &linkv1.PackedObjectStatus{Nodes: []*linkv1.NodeCount{{Progressing: progressing}}, ProgressingNodes: named}
		return Cluster{Entry: report.Entry{PackedObjectStatus: status}}.awaited()
	}
	g.Expect(awaited(2, "a", "b")).To(Equal("waiting for a, b"))
	g.Expect(awaited(9, "a", "b")).To(Equal("waiting for a, b and 7 more nodes"))
	g.Expect(awaited(2)).To(HavePrefix("waiting for 2 nodes, for which see kubectl get nodestates"), "an older spoke names none")
}
