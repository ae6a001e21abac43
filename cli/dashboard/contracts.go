package dashboard

import (
	"cmp"
	"slices"

	fluxmeta "github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
)

// viewContracts leaves out the contracts' keys and sealed credentials. Contracts that have
// ended come last.
func viewContracts(contracts []*hubv1.Contract) []contractView {
	views := make([]contractView, len(contracts))
	for i, c := range contracts {
		resources := c.Status.Resources
		if len(resources) == 0 { // The provider has not accepted yet.
			resources = c.Spec.Resources
		}
		views[i] = contractView{
			Name: c.Name, Buyer: c.Spec.Buyer, Provider: c.Spec.Provider, Flavor: c.Spec.Flavor, Resources: resources, Price: c.Spec.Price,
			Phase: cmp.Or(c.Status.Phase, spokev1.ContractPending), Message: conditions.GetMessage(c, fluxmeta.ReadyCondition),
			Ends: *cmp.Or(c.Status.EndedAt, c.Status.ExpiresAt, &c.Spec.ExpiresAt),
		}
	}
	over := func(c contractView) int {
		if c.Phase.IsFinal() {
			return 1
		}
		return 0
	}
	slices.SortFunc(views, func(a, b contractView) int { return cmp.Or(over(a)-over(b), cmp.Compare(a.Name, b.Name)) })
	return views
}
