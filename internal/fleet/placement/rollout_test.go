package placement

import (
	"context"
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/fleet/revision"
	"github.com/hubward/hubward/internal/fleet/rollout"
	"github.com/hubward/hubward/internal/kinds"
)

func TestAContractFollowsItsProvidersStageAndOverrides(t *testing.T) {
	g := NewWithT(t)
	contract := &hubv1.Contract{ObjectMeta: metav1.ObjectMeta{Name: "deal"}}
	contract.Spec.Provider, contract.Spec.FunctionNamespaces, contract.Spec.PurchasedAt = edge.Name, []string{"apps"}, new(metav1.Now())
	contract.Status.Phase = spokev1.ContractActive

	policy := &hubv1.FunctionPolicy{ObjectMeta: metav1.ObjectMeta{Namespace: "apps", Name: "enrich", Generation: 1}}
	policy.Spec.Placement.Contracts = []string{contract.Name}
	policy.Spec.Template.Pulsar.PulsarConfig, policy.Spec.LocalReferences = "pulsar", []hubv1.SiteReference{{Name: "pulsar"}}
	policy.Spec.Overrides = []hubv1.Override{{ClusterNames: []string{edge.Name}, Patch: runtime.RawExtension{Raw: []byte(`{"image": "${cluster.labels.region}/enrich"}`)}}}
	policy.Spec.Rollout = &hubv1.Rollout{Stages: []hubv1.Stage{
		{Name: "us", ClusterSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"region": "us"}}, Optional: true},
		{Name: "eu", ClusterSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"region": "eu"}}, RequireApproval: true},
	}}
	catalog, key := NewCatalog("hub"), kinds.OfPolicy(policy).Key(policy)
	catalog.Add(edge, contract, policy)
	lead := func() {
		plan, _ := catalog.Policy(key).Plan.Step(rollout.Inputs{Clusters: []rollout.Cluster{{Spoke: edge, Connected: true}}})
		policy = policy.DeepCopy()
		policy.Status = hubv1.PolicyStatus{ObservedGeneration: 1, Rollout: plan.Cursor}
		catalog.Add(policy)
	}
	lead()
	action, _ := catalog.Decide(key.Bought(contract.Name), edge, rollout.Observed{})
	g.Expect(action).To(Equal(Keep))

	policy.Annotations = map[string]string{hubv1.ApproveAnnotation: rollout.Approval(policy.Status.Rollout.ID, "eu")}
	lead()
	_, apply := catalog.Decide(key.Bought(contract.Name), edge, rollout.Observed{})
	g.Expect(apply.GetContract()).To(Equal(contract.Name))
	g.Expect(apply.GetSpec()).To(ContainSubstring(`"image":"eu/enrich"`))

	// Until the leader has seen an edit, its cursor may be about other stages.
	policy = policy.DeepCopy()
	policy.Generation++
	catalog.Add(policy)
	action, _ = catalog.Decide(key.Bought(contract.Name), edge, rollout.Observed{})
	g.Expect(action).To(Equal(Keep))
}

// shelf keeps the revisions that are saved.
type shelf struct {
	client.Writer

	catalog *Catalog
}

func (s shelf) Create(_ context.Context, obj client.Object, _ ...client.CreateOption) error {
	s.catalog.Add(obj)
	return nil
}

func TestWhatCameBeforeTheStagesStillFollowsItsSecret(t *testing.T) {
	g, catalog := NewWithT(t), NewCatalog("hub")
	catalog.Add(edge, mirror(needsLogin))
	catalog.setSecret(login("hub", "first"), false)
	_, unstaged := catalog.Decide(mirrorKey, edge, rollout.Observed{})
	good := catalog.Policy(mirrorKey)
	history := rollout.History{{Name: good.Plan.Head, Number: 1, Outcome: hubv1.RolloutComplete}}
	g.Expect(revision.Save(t.Context(), shelf{catalog: catalog}, "hub", mirrorKey, nil, revision.Wanted{History: history, Content: good.Head().Content()})).To(Succeed())

	gated := mirror(needsLogin, func(p *hubv1.RegistryPolicy) {
		p.Generation, p.Spec.Template.Retries = 3, new(int32(7))
		p.Spec.Rollout = &hubv1.Rollout{Stages: []hubv1.Stage{{Name: "gated", RequireApproval: true}}}
	})
	catalog.Add(gated)
	plan, _ := catalog.Policy(mirrorKey).Plan.Step(rollout.Inputs{Clusters: []rollout.Cluster{{Spoke: edge, Connected: true}}})
	gated = gated.DeepCopy()
	gated.Status = hubv1.PolicyStatus{ObservedGeneration: 3, Rollout: plan.Cursor}
	catalog.Add(gated)

	action, _ := catalog.Decide(mirrorKey, edge, rollout.Observed{Exists: true, Hash: 1})
	g.Expect(action).To(Equal(Keep), "what the hub does not know stays")
	_, named := catalog.Decide(mirrorKey, edge, rollout.Observed{Exists: true, Hash: unstaged.GetHash()})
	g.Expect(named.GetSpec()).To(Equal(unstaged.GetSpec()))

	catalog.setSecret(login("hub", "second"), false)
	_, rotated := catalog.Decide(mirrorKey, edge, rollout.Observed{Exists: true, Hash: named.GetHash()})
	g.Expect(rotated.GetSpec()).To(Equal(unstaged.GetSpec()))
	g.Expect(rotated.GetAttachments()[0].GetData()).To(ContainElement(BeEquivalentTo("second")))
}
