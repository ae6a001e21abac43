package placement

import (
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/fleet/rollout"
	"github.com/hubward/hubward/internal/kinds"
)

func TestWhatRunsInABoughtNamespace(t *testing.T) {
	function := func(namespace string, contracts ...string) *hubv1.FunctionPolicy {
		p := &hubv1.FunctionPolicy{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "f", Generation: 1}}
		p.Spec.Placement.Contracts, p.Status.ClearedGeneration = contracts, 1
		p.Spec.Template.Image, p.Spec.Template.Pulsar.PulsarConfig = "from-"+namespace, "pulsar"
		p.Spec.LocalReferences = []hubv1.SiteReference{{Name: "pulsar"}}
		return p
	}
	uncleared := function("a")
	uncleared.Generation++
	type policies = []*hubv1.FunctionPolicy
	for name, tc := range map[string]struct {
		phase     spokev1.ContractPhase
		policies  policies
		tombstone string
		want      Action
	}{
		"a policy that names the contract":                 {spokev1.ContractActive, policies{function("a", "c")}, "", Apply},
		"the buyer's first namespace wins a name":          {spokev1.ContractActive, policies{function("b", "c"), function("a", "c")}, "", Apply},
		"a restored contract with no status keeps":         {spokev1.ContractPending, policies{function("a", "c")}, "", Keep},
		"an ended contract withdraws":                      {spokev1.ContractEnded, policies{function("a", "c")}, "", Withdraw},
		"a namespace that is shut out withdraws":           {spokev1.ContractActive, policies{function("x", "c")}, "", Withdraw},
		"a policy that names it no more withdraws":         {spokev1.ContractActive, policies{function("a")}, "", Withdraw},
		"but not before the leader has cleared that":       {spokev1.ContractActive, policies{uncleared, function("b")}, "", Keep},
		"a Tombstone withdraws":                            {spokev1.ContractActive, nil, "a", Withdraw},
		"another namespace's policy or Tombstone does not": {spokev1.ContractActive, policies{function("x")}, "y", Orphan},
	} {
		t.Run(name, func(t *testing.T) {
			g, catalog := NewWithT(t), NewCatalog("hub")
			contract := &hubv1.Contract{ObjectMeta: metav1.ObjectMeta{Name: "c"}, Spec: hubv1.ContractSpec{Provider: edge.Name, FunctionNamespaces: []string{"a", "b"}}}
			contract.Spec.PurchasedAt, contract.Status.Phase = new(metav1.Now()), tc.phase
			catalog.setSpoke(edge, false)
			catalog.setContract(contract, false)
			for _, policy := range tc.policies {
				catalog.setPolicy(kinds.Named(spokev1.FunctionKind), policy, false)
			}
			key := kinds.Key{Kind: spokev1.FunctionKind, Namespace: tc.tombstone, Name: "f"}
			catalog.setTombstone(&hubv1.Tombstone{Spec: hubv1.TombstoneSpec{ObjectReference: hubv1.ObjectReference(key)}}, tc.tombstone == "")

			action, apply := catalog.Decide(key.Bought("c"), edge, rollout.Observed{})
			g.Expect(action).To(Equal(tc.want))
			if action == Apply {
				g.Expect(apply).To(And(HaveField("Key.Namespace", "hubward-c"), HaveField("Contract", "c"), HaveField("Spec", ContainSubstring("from-a"))))
			}
			action, _ = catalog.Decide(key.Bought("c"), &hubv1.Spoke{ObjectMeta: metav1.ObjectMeta{Name: "other"}}, rollout.Observed{})
			g.Expect(action).To(Equal(Orphan), "only the provider has the namespace")
		})
	}
}

func TestAPolicyFollowsASolverAndLeavesItsOldCopyUntilThatContractEnds(t *testing.T) {
	g, catalog := NewWithT(t), NewCatalog("hub")
	function := &hubv1.FunctionPolicy{ObjectMeta: metav1.ObjectMeta{Namespace: "a", Name: "f", Generation: 1}}
	function.Spec.Placement.Contracts, function.Status.ClearedGeneration = []string{"eu/default/burst"}, 1
	catalog.setSpoke(edge, false)
	catalog.setPolicy(kinds.Named(spokev1.FunctionKind), function, false)
	key := kinds.Key{Kind: spokev1.FunctionKind, Namespace: "a", Name: "f"}
	set := func(name, buyer string, phase spokev1.ContractPhase, replaced bool) {
		contract := &hubv1.Contract{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: hubv1.ContractSpec{
			Terms:    spokev1.Terms{Buyer: buyer, PurchasedAt: new(metav1.Now())},
			Provider: edge.Name, Reservation: "default/" + name, Solver: "burst", Replaced: replaced, FunctionNamespaces: []string{"a"},
		}}
		contract.Status.Phase = phase
		catalog.setContract(contract, false)
	}
	targets := func() []Target { return catalog.Targets(catalog.Policy(key)) }
	decision := func(contract string) Decision {
		return catalog.Explain(key.Bought(contract), edge, rollout.Observed{Exists: true})
	}

	set("theirs", "us", spokev1.ContractActive, false)
	g.Expect(targets()).To(ConsistOf(HaveField("Fault.Message", ContainSubstring("eu/default/burst has no active Contract"))))
	g.Expect(decision("theirs").Action).To(Equal(Withdraw))

	set("old", "eu", spokev1.ContractActive, false)
	set("new", "eu", spokev1.ContractPending, false)
	g.Expect(targets()).To(ConsistOf(HaveField("Key", key.Bought("old"))))

	set("new", "eu", spokev1.ContractActive, false)
	set("old", "eu", spokev1.ContractActive, true)
	g.Expect(targets()).To(ConsistOf(HaveField("Key", key.Bought("new"))))
	g.Expect(decision("old").Action).To(Equal(Keep))

	set("old", "eu", spokev1.ContractEnded, true)
	g.Expect(decision("old")).To(And(HaveField("Action", Withdraw), HaveField("Moved", true)))
}
