package dashboard

import (
	"context"
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/cli/fleet"
	"github.com/hubward/hubward/internal/fleet/health"
	"github.com/hubward/hubward/internal/fleet/placement"
	"github.com/hubward/hubward/internal/fleet/report"
	"github.com/hubward/hubward/internal/fleet/rollout"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/wire"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Name: name} }

// newLent has a function that is ready on cluster a, and has failed in the
// namespace that a lends to it. Its contract with b is over, and its third is
// unknown. a also has an orphan.
func newLent(g *WithT, stages *hubv1.Rollout) *snapshot {
	policy := &hubv1.FunctionPolicy{ObjectMeta: named("count")}
	policy.Namespace, policy.Spec.Rollout = "shop", stages
	policy.Spec.Placement = hubv1.Placement{ClusterNames: []string{"a"}, Contracts: []string{"lent", "over", "unknown"}}
	policy.Spec.Template.Image, policy.Spec.Template.Pulsar.PulsarConfig = "count", "pulsar"
	policy.Spec.LocalReferences = []hubv1.SiteReference{{Name: "pulsar"}}
	contract := func(name, provider string, phase spokev1.ContractPhase) *hubv1.Contract {
		c := &hubv1.Contract{ObjectMeta: named(name), Spec: hubv1.ContractSpec{Provider: provider, FunctionNamespaces: []string{"shop"}}}
		c.Spec.PurchasedAt, c.Status.Phase = new(metav1.Now()), phase
		return c
	}

	catalog, key := placement.NewCatalog("hub"), kinds.OfPolicy(policy).Key(policy)
	catalog.Add(policy)
	hash, fault := catalog.Policy(key).Check(catalog.Policy(key).Plan.Head, &hubv1.Spoke{}, rollout.Observed{})
	g.Expect(fault).To(BeNil())
	reported := &hubv1.SpokeReport{ObjectMeta: metav1.ObjectMeta{Name: "a"}}
	g.Expect(report.Fill(reported, []*linkv1.ObjectStatus{
		{Key: wire.Key(key), Hash: hash, State: linkv1.State_STATE_READY},
		{Key: wire.Key(key.Bought("lent")), Hash: hash, State: linkv1.State_STATE_FAILED, Causes: []*linkv1.Cause{{Reason: "CrashLoopBackOff"}}},
		{Key: wire.Key(kinds.Key{Kind: spokev1.TuningKind, Name: "old"}), State: linkv1.State_STATE_READY, Orphaned: true},
	})).To(Succeed())

	m := fleet.New("hub",
		policy, reported, &hubv1.Spoke{ObjectMeta: named("a")}, &hubv1.Spoke{ObjectMeta: named("b")},
		&hubv1.ClusterGrant{ObjectMeta: named("shop"), Spec: hubv1.ClusterGrantSpec{Namespaces: []string{"shop"}}},
		contract("lent", "a", spokev1.ContractActive), contract("over", "b", spokev1.ContractEnded),
	)
	return newSnapshot(context.Background(), m, healthView{}, nil)
}

func TestACellWithContractsIsExplainedByItsWorstPlace(t *testing.T) {
	g := NewWithT(t)
	s := newLent(g, nil)
	g.Expect(string(s.sections["policies"])).To(And(ContainSubstring(`"id":"functionpolicy/shop/count"`), ContainSubstring(`"cells":"FF"`)))
	g.Expect(s.detail("a").Places).To(Equal([]placeView{
		{Policy: "functionpolicy/shop/count", Namespace: "hubward-lent", Object: "count", State: health.Failed, Causes: []hubv1.Cause{{Reason: "CrashLoopBackOff"}}},
		{Policy: "functionpolicy/shop/count", Namespace: "shop", Object: "count", State: health.Ready},
	}))
	g.Expect(s.detail("b").Places).To(ConsistOf(HaveField("Causes", ConsistOf(HaveField("Reason", "ContractEnded")))))
}

func TestOnlyOrphansAreLeftBehind(t *testing.T) {
	g := NewWithT(t)
	g.Expect(newLent(g, nil).detail("a").Leftovers).To(ConsistOf(And(
		HaveField("Name", "old"), HaveField("Causes", ConsistOf(HaveField("Reason", reasons.Orphaned))))))
}

func TestAContractThatIsOverIsInNoStage(t *testing.T) {
	g := NewWithT(t)
	s := newLent(g, &hubv1.Rollout{Stages: []hubv1.Stage{{Name: "all"}}})
	g.Expect(string(s.sections["policies"])).To(ContainSubstring(`"name":"all","step":"ahead","rows":[0]}`))
}

func TestEveryCellIsUnknownWhileTheHubIsStopped(t *testing.T) {
	g := NewWithT(t)
	m := newLent(g, nil).model
	m.Hub.Running = metav1.ConditionFalse
	g.Expect(string(newSnapshot(context.Background(), m, healthView{}, nil).sections["policies"])).To(ContainSubstring(`"cells":"??","state":"Unknown","reason":"HubNotRunning"`))
}
