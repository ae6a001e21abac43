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

func TestAWithdrawalSaysWhetherThePolicyLivesElsewhere(t *testing.T) {
	own := kinds.Key{Kind: spokev1.FunctionKind, Namespace: "default", Name: "f"}
	for name, tc := range map[string]struct {
		withdrawn kinds.Key
		placement hubv1.Placement
		deleted   bool
		moved     bool
	}{
		"on another cluster":                    {own, hubv1.Placement{ClusterNames: []string{"other"}}, false, true},
		"under a contract":                      {own, hubv1.Placement{Contracts: []string{"open"}}, false, true},
		"from a contract to a cluster":          {own.Bought("open"), hubv1.Placement{ClusterNames: []string{"other"}}, false, true},
		"from an ended contract to an open one": {own.Bought("ended"), hubv1.Placement{Contracts: []string{"ended", "open"}}, false, true},
		"only under an ended contract":          {own.Bought("ended"), hubv1.Placement{Contracts: []string{"ended"}}, false, false},
		"only on a cluster that does not exist": {own, hubv1.Placement{ClusterNames: []string{"none"}}, false, false},
		"a policy that is being deleted":        {own, hubv1.Placement{ClusterNames: []string{"other"}}, true, false},
	} {
		t.Run(name, func(t *testing.T) {
			catalog := NewCatalog("hub")
			catalog.setSpoke(edge, false)
			catalog.setSpoke(&hubv1.Spoke{ObjectMeta: metav1.ObjectMeta{Name: "other"}}, false)
			catalog.setGrant(&hubv1.ClusterGrant{Spec: hubv1.ClusterGrantSpec{Namespaces: []string{own.Namespace}}}, false)
			for name, phase := range map[string]spokev1.ContractPhase{"open": spokev1.ContractActive, "ended": spokev1.ContractEnded} {
				contract := &hubv1.Contract{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: hubv1.ContractSpec{Provider: edge.Name, FunctionNamespaces: []string{"default"}}}
				contract.Spec.PurchasedAt, contract.Status.Phase = new(metav1.Now()), phase
				catalog.setContract(contract, false)
			}
			policy := &hubv1.FunctionPolicy{ObjectMeta: metav1.ObjectMeta{Namespace: own.Namespace, Name: own.Name, Generation: 1}}
			policy.Spec.Placement, policy.Status.ClearedGeneration = tc.placement, 1
			if tc.deleted {
				policy.DeletionTimestamp = new(metav1.Now())
				catalog.setTombstone(&hubv1.Tombstone{Spec: hubv1.TombstoneSpec{ObjectReference: hubv1.ObjectReference(own)}}, false)
			}
			catalog.setPolicy(kinds.Named(spokev1.FunctionKind), policy, false)

			d := catalog.Explain(tc.withdrawn, edge, rollout.Observed{Exists: true})
			NewWithT(t).Expect(d).To(And(HaveField("Action", Withdraw), HaveField("Moved", tc.moved)))
		})
	}
}
