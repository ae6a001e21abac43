package placement

import (
	"fmt"
	"slices"
	"time"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/fleet/rollout"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/names"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

// KeysOn returns the keys that a policy's object may have on a spoke: its own,
// and one in each namespace that the spoke lends.
func (c *Catalog) KeysOn(key kinds.Key, spoke string) []kinds.Key {
	c.mu.RLock()
	defer c.mu.RUnlock()
	places := []kinds.Key{key}
	if key.Namespace != "" {
		for _, contract := range c.sales[spoke] {
			places = append(places, key.Bought(contract.Name))
		}
	}
	return places
}

func (c *Catalog) setContract(contract *hubv1.Contract, deleted bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	before, provider := c.contracts[contract.Name], contract.Spec.Provider
	if deleted {
		delete(c.contracts, contract.Name)
		delete(c.sales[provider], names.BoughtNamespace(contract.Name))
		if len(c.sales[provider]) == 0 {
			delete(c.sales, provider)
		}
	} else {
		c.contracts[contract.Name] = contract
		if c.sales[provider] == nil {
			c.sales[provider] = map[string]*hubv1.Contract{}
		}
		c.sales[provider][names.BoughtNamespace(contract.Name)] = contract
	}
	if deleted || before == nil || before.Status.Phase != contract.Status.Phase || !before.Spec.PurchasedAt.Equal(contract.Spec.PurchasedAt) ||
		!slices.Equal(before.Spec.FunctionNamespaces, contract.Spec.FunctionNamespaces) {
		if _, found := c.findSpoke(provider); found {
			c.spokeChangedAt[provider] = time.Now()
		}
		for _, l := range c.listeners {
			l.ContractChanged(contract)
		}
	}
}

// decideBought is Decide for a key in a contract's namespace, which policies of
// that name in several of the hub's namespaces may have claims on.
func (c *Catalog) decideBought(key kinds.Key, contract *hubv1.Contract, spoke *hubv1.Spoke, held rollout.Observed) (Action, *linkv1.Apply) {
	if contract.Status.Phase.IsFinal() {
		return Withdraw, nil
	}
	if policy := c.tenant(key, contract); policy != nil {
		key.Namespace = policy.Object.GetNamespace()
		action := decide(policy, len(c.tombstones[key]) > 0, true)
		if action != Apply {
			return action, nil
		}
		if contract.Status.Phase != spokev1.ContractActive {
			return Keep, nil
		}
		return policy.serve(spoke, held)
	}

	// Pruning an orphan names it as the cluster has it.
	verdict := decide(nil, len(c.tombstones[key]) > 0, false)
	for _, key.Namespace = range contract.Spec.FunctionNamespaces {
		switch decide(c.policies[key], len(c.tombstones[key]) > 0, false) {
		case Keep:
			return Keep, nil
		case Withdraw:
			verdict = Withdraw
		default:
		}
	}
	// The buyer may have shut a policy's namespace out.
	for other, policy := range c.policies {
		if other.Kind == key.Kind && other.Name == key.Name && policy.lists(contract.Name) {
			return Withdraw, nil
		}
	}
	return verdict, nil
}

// tenant returns the policy that has key's name in a contract's namespace: the
// first to ask for it, in the order of the buyer's functionNamespaces.
func (c *Catalog) tenant(key kinds.Key, contract *hubv1.Contract) *Policy {
	for _, key.Namespace = range contract.Spec.FunctionNamespaces {
		if policy := c.policies[key]; policy != nil && policy.lists(contract.Name) {
			return policy
		}
	}
	return nil
}

func (p *Policy) lists(contract string) bool {
	return slices.Contains(p.Object.GetPolicySpec().Placement.Contracts, contract)
}

// boughtTarget is the target of one of placement.contracts.
func (c *Catalog) boughtTarget(policy *Policy, name string) Target {
	key := policy.Key
	target := Target{Key: key.Bought(name)}
	fail := func(reason, format string, args ...any) Target {
		target.Fault = &hubv1.Cause{Reason: reason, Message: fmt.Sprintf("spec.placement.contracts: "+format, args...)}
		return target
	}
	contract := c.contracts[name]
	if contract == nil {
		return fail("ContractNotFound", "there is no Contract %s; see: kubectl get contracts", name)
	}
	target.Cluster = contract.Spec.Provider
	if i, found := c.findSpoke(target.Cluster); found {
		target.Spoke = c.spokes[i]
	}
	switch tenant := c.tenant(key, contract); {
	case contract.Status.Phase.IsFinal():
		return fail("ContractEnded", "the Contract %s is over", name)
	case !slices.Contains(contract.Spec.FunctionNamespaces, key.Namespace):
		return fail("ContractNotOpen", "the buyer of %s must add %s to functionNamespaces", name, key.Namespace)
	case contract.Spec.PurchasedAt == nil:
		return fail("ContractNotPurchased", "the Contract %s is only a hold; its buyer must set purchase", name)
	case tenant != nil && tenant.Object.GetNamespace() != key.Namespace:
		return fail("Conflict", "a policy of the same name in %s runs under %s; rename one of them", tenant.Object.GetNamespace(), name)
	case target.Spoke == nil:
		return fail("ProviderNotFound", "the hub has no Spoke %s, which provides %s", target.Cluster, name)
	}
	return target
}
