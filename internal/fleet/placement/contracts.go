package placement

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/names"
)

// KeysOn returns the keys that a policy's object may have on a spoke: its own,
// and one in each namespace that the spoke lends.
func (c *Catalog) KeysOn(key kinds.Key, spoke string) []kinds.Key {
	c.mu.RLock()
	defer c.mu.RUnlock()
	keys := []kinds.Key{key}
	if key.Namespace != "" {
		for _, contract := range c.byProvider[spoke] {
			keys = append(keys, key.Bought(contract.Name))
		}
	}
	return keys
}

// ContractsOf returns the Contracts that are open to a namespace.
func (c *Catalog) ContractsOf(namespace string) (open []*hubv1.Contract) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	for _, name := range slices.Sorted(maps.Keys(c.contracts)) {
		if slices.Contains(c.contracts[name].Spec.FunctionNamespaces, namespace) {
			open = append(open, c.contracts[name])
		}
	}
	return open
}

// Lends reports whether a cluster provides any Contract.
func (c *Catalog) Lends(spoke string) bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return len(c.byProvider[spoke]) > 0
}

// Owner returns the policy for one of a spoke's objects, or nil.
func (c *Catalog) Owner(key kinds.Key, spoke string) *Policy {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.policyFor(key, spoke)
}

// contractIndex holds Contracts by a group, and then by a key in that group.
type contractIndex map[string]map[string]*hubv1.Contract

func (x contractIndex) set(group, key string, contract *hubv1.Contract, deleted bool) {
	if deleted {
		if delete(x[group], key); len(x[group]) == 0 {
			delete(x, group)
		}
		return
	}
	if x[group] == nil {
		x[group] = map[string]*hubv1.Contract{}
	}
	x[group][key] = contract
}

func (c *Catalog) setContract(contract *hubv1.Contract, deleted bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	before, provider := c.contracts[contract.Name], contract.Spec.Provider
	if deleted {
		delete(c.contracts, contract.Name)
	} else {
		c.contracts[contract.Name] = contract
	}
	c.byProvider.set(provider, names.BoughtNamespace(contract.Name), contract, deleted)
	if solver := contract.SolverName(); solver != "" {
		c.bySolver.set(solver, contract.Name, contract, deleted)
	}
	if deleted || before == nil || before.Status.Phase != contract.Status.Phase || !before.Spec.PurchasedAt.Equal(contract.Spec.PurchasedAt) ||
		before.Spec.Replaced != contract.Spec.Replaced || !slices.Equal(before.Spec.FunctionNamespaces, contract.Spec.FunctionNamespaces) {
		if _, found := c.findSpoke(provider); found {
			c.spokeChangedAt[provider] = time.Now()
		}
		for _, l := range c.listeners {
			l.ContractChanged(contract)
		}
	}
}

// decideBought is decide for a key in a contract's namespace. Policies of that name in several
// of the hub's namespaces may ask for the key. policy is the one that has it, or nil.
func (c *Catalog) decideBought(key kinds.Key, policy *Policy, contract *hubv1.Contract) Decision {
	if policy != nil {
		d := decide(policy, c.evidenceFor(policy.Key), true)
		if d.Action == Apply && contract.Status.Phase != spokev1.ContractActive {
			return Keep.because("the Contract is not active")
		}
		if d.Action == Apply && !policy.targetsContract(contract) {
			return Keep.because("the Solver has moved, and this copy stays until its old Contract ends")
		}
		return d
	}

	// The Tombstone of a pruned orphan has the key as the cluster has it.
	d := decide(nil, c.evidenceFor(key), false)
	for _, key.Namespace = range contract.Spec.FunctionNamespaces {
		switch other := decide(c.policies[key], c.evidenceFor(key), false); other.Action {
		case Keep:
			return other
		case Withdraw:
			d = other
		default:
		}
	}
	for other, policy := range c.policies {
		if other.Kind == key.Kind && other.Name == key.Name && policy.namesContract(contract) {
			return Withdraw.because("the policy's namespace is not in the Contract's functionNamespaces")
		}
	}
	return d
}

// contractPolicy returns the policy that gets key's name in a contract's namespace. That is the first
// one which names the contract, in the order of the buyer's functionNamespaces.
func (c *Catalog) contractPolicy(key kinds.Key, contract *hubv1.Contract) *Policy {
	for _, key.Namespace = range contract.Spec.FunctionNamespaces {
		if policy := c.policies[key]; policy != nil && policy.namesContract(contract) {
			return policy
		}
	}
	return nil
}

// namesContract reports whether placement.contracts has a contract, or its Solver.
func (p *Policy) namesContract(contract *hubv1.Contract) bool {
	named := p.Object.GetPolicySpec().Placement.Contracts
	return slices.Contains(named, contract.Name) || slices.Contains(named, contract.SolverName())
}

// targetsContract reports whether a contract that the policy names is one of its targets. Of a
// Solver's, only the current one is.
func (p *Policy) targetsContract(contract *hubv1.Contract) bool {
	return slices.Contains(p.Object.GetPolicySpec().Placement.Contracts, contract.Name) ||
		(contract.Status.Phase == spokev1.ContractActive && !contract.Spec.Replaced)
}

// ContractsNamedBy returns a policy's placement.contracts, and the Contracts of the Solvers among them.
func (c *Catalog) ContractsNamedBy(policy *Policy) []string {
	c.mu.RLock()
	defer c.mu.RUnlock()
	named := policy.Object.GetPolicySpec().Placement.Contracts
	all := slices.Clone(named)
	for _, name := range named {
		for _, contract := range c.contractsOfSolver(name) {
			all = append(all, contract.Name)
		}
	}
	return all
}

// contractsOfSolver returns a Solver's Contracts, by name. The caller holds mu.
func (c *Catalog) contractsOfSolver(name string) []*hubv1.Contract {
	return slices.SortedFunc(maps.Values(c.bySolver[name]), func(a, b *hubv1.Contract) int { return strings.Compare(a.Name, b.Name) })
}

// boughtTargets returns the targets of placement.contracts. The caller holds mu.
func (c *Catalog) boughtTargets(policy *Policy) (targets []Target) {
	named := policy.Object.GetPolicySpec().Placement.Contracts
	for _, name := range named {
		if !strings.Contains(name, "/") {
			targets = append(targets, c.boughtTarget(policy, name))
			continue
		}
		found := false
		for _, contract := range c.contractsOfSolver(name) {
			if policy.targetsContract(contract) && slices.Contains(contract.Spec.FunctionNamespaces, policy.Key.Namespace) {
				if found = true; !slices.Contains(named, contract.Name) {
					targets = append(targets, c.boughtTarget(policy, contract.Name))
				}
			}
		}
		if !found {
			targets = append(targets, Target{Key: policy.Key.Bought(strings.ReplaceAll(name, "/", "-")), Fault: &hubv1.Cause{Reason: reasons.ContractNotFound, Message: fmt.Sprintf(
				"spec.placement.contracts: the Solver %s has no active Contract that is open to this namespace; check that it has bought, and has %s in functionNamespaces", name, policy.Key.Namespace)}})
		}
	}
	return targets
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
	if contract == nil || !slices.Contains(contract.Spec.FunctionNamespaces, key.Namespace) {
		// A tenant must not be able to tell the two apart.
		return fail(reasons.ContractNotFound, "no Contract %s is open to this namespace; check its name, and that its buyer has %s in functionNamespaces", name, key.Namespace)
	}
	target.Cluster = contract.Spec.Provider
	if i, found := c.findSpoke(target.Cluster); found {
		target = c.target(policy, target.Key, c.viewOf(policy, c.spokes[i]))
	}
	switch owner := c.contractPolicy(key, contract); {
	case contract.Status.Phase.IsFinal():
		return fail(reasons.ContractEnded, "the Contract %s is over", name)
	case contract.Spec.PurchasedAt == nil:
		return fail(reasons.ContractNotPurchased, "the Contract %s is only a hold; its buyer must set purchase", name)
	case owner != nil && owner.Object.GetNamespace() != key.Namespace:
		return fail(reasons.Conflict, "the name is taken under %s; give the policy another", name)
	case target.Spoke == nil:
		return fail(reasons.ProviderNotFound, "the hub has no Spoke %s, which provides %s", target.Cluster, name)
	}
	return target
}
