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
	own := kinds.Key{Kind: spokev1.FunctionKind, Namespace: "shop", Name: "f"}
	var (
		other, ended = hubv1.Placement{ClusterNames: []string{"other"}}, hubv1.Placement{Contracts: []string{"ended"}}
		invalid      = &metav1.LabelSelector{MatchLabels: map[string]string{"a b": "c"}}
	)
	type state struct{ deleted, suspended, ungranted, unreported bool }
	for name, tc := range map[string]struct {
		withdrawn kinds.Key
		placement hubv1.Placement
		state
		moved bool
	}{
		"on another cluster":                    {own, other, state{}, true},
		"under a contract":                      {own, hubv1.Placement{Contracts: []string{"open"}}, state{}, true},
		"from a contract to a cluster":          {own.Bought("open"), other, state{}, true},
		"from an ended contract to an open one": {own.Bought("ended"), hubv1.Placement{Contracts: []string{"ended", "open"}}, state{}, true},
		"only under an ended contract":          {own.Bought("ended"), ended, state{}, false},
		"only on a cluster that does not exist": {own, hubv1.Placement{ClusterNames: []string{"none"}}, state{}, false},
		"a policy that is being deleted":        {own, other, state{deleted: true}, false},
		"a suspended policy":                    {own.Bought("ended"), ended, state{suspended: true}, true},
		"an invalid policy":                     {own.Bought("ended"), hubv1.Placement{ClusterSelector: invalid}, state{}, true},
		"a policy without a grant":              {own.Bought("ended"), other, state{ungranted: true}, true},
		"an object that is not yet reported":    {own, other, state{unreported: true}, true},
	} {
		t.Run(name, func(t *testing.T) {
			catalog := NewCatalog("hub")
			catalog.setSpoke(edge, false)
			catalog.setSpoke(&hubv1.Spoke{ObjectMeta: metav1.ObjectMeta{Name: "other"}}, false)
			if !tc.ungranted {
				catalog.setGrant(&hubv1.ClusterGrant{Spec: hubv1.ClusterGrantSpec{Namespaces: []string{own.Namespace}}}, false)
			}
			for name, phase := range map[string]spokev1.ContractPhase{"open": spokev1.ContractActive, "ended": spokev1.ContractEnded} {
				contract := &hubv1.Contract{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: hubv1.ContractSpec{Provider: edge.Name, FunctionNamespaces: []string{own.Namespace}}}
				contract.Spec.PurchasedAt, contract.Status.Phase = new(metav1.Now()), phase
				catalog.setContract(contract, false)
			}
			policy := &hubv1.FunctionPolicy{ObjectMeta: metav1.ObjectMeta{Namespace: own.Namespace, Name: own.Name, Generation: 1}}
			policy.Spec.Placement, policy.Spec.Suspend, policy.Status.ClearedGeneration = tc.placement, tc.suspended, 1
			if tc.deleted {
				policy.DeletionTimestamp = new(metav1.Now())
				catalog.setTombstone(&hubv1.Tombstone{Spec: hubv1.TombstoneSpec{ObjectReference: hubv1.ObjectReference(own)}}, false)
			}
			catalog.setPolicy(kinds.Named(spokev1.FunctionKind), policy, false)

			d := catalog.Explain(tc.withdrawn, edge, rollout.Observed{Exists: !tc.unreported})
			NewWithT(t).Expect(d).To(And(HaveField("Action", Withdraw), HaveField("Moved", tc.moved)))
		})
	}
}
