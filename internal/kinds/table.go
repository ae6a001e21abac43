// Package kinds is the table of policy kinds. Delivery, status and the CLI are
// written once against it, and RBAC and the charts' lists are generated from it.
package kinds

import (
	"fmt"
	"reflect"
	"slices"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
)

// All has a row for each policy kind.
var All = []*Kind{
	row[*hubv1.RegistryPolicy, *spokev1.RegistryConfig, spokev1.RegistryConfigSpec]{
		template:       func(p *hubv1.RegistryPolicy) *spokev1.RegistryConfigSpec { return &p.Spec.Template },
		spec:           func(c *spokev1.RegistryConfig) *spokev1.RegistryConfigSpec { return &c.Spec },
		references:     func(s *spokev1.RegistryConfigSpec) []Reference { return RegistryReferences(s.Registries) },
		summary:        nodeSummary[*spokev1.RegistryConfig],
		nodeReferences: func(e *spokev1.NodeEntry) []Reference { return RegistryReferences(e.Registries) },
	}.kind(),
	row[*hubv1.TuningPolicy, *spokev1.Tuning, spokev1.TuningSpec]{
		template: func(p *hubv1.TuningPolicy) *spokev1.TuningSpec { return &p.Spec.Template },
		spec:     func(t *spokev1.Tuning) *spokev1.TuningSpec { return &t.Spec },
		summary:  nodeSummary[*spokev1.Tuning],
	}.kind(),
	function.kind(),
	row[*hubv1.RecommendationPolicy, *spokev1.RecommendationRule, spokev1.RecommendationRuleSpec]{
		template:   func(p *hubv1.RecommendationPolicy) *spokev1.RecommendationRuleSpec { return &p.Spec.Template },
		spec:       func(r *spokev1.RecommendationRule) *spokev1.RecommendationRuleSpec { return &r.Spec },
		summary:    func(r *spokev1.RecommendationRule) Summary { return Summary{Savings: r.Status.Savings} },
		hasSavings: true,
	}.kind(),
	bundle.kind(),
	clusterBundle.kind(),
	row[*hubv1.SpokeUpgradePolicy, *spokev1.SpokeUpgrade, spokev1.SpokeUpgradeSpec]{
		template: func(p *hubv1.SpokeUpgradePolicy) *spokev1.SpokeUpgradeSpec { return &p.Spec.Template },
		spec:     func(u *spokev1.SpokeUpgrade) *spokev1.SpokeUpgradeSpec { return &u.Spec },
	}.kind(),
}

// Named returns the row whose spoke kind has this name, or nil.
func Named(name string) *Kind {
	for _, kind := range All {
		if kind.Name == name {
			return kind
		}
	}
	return nil
}

// OfPolicy returns a policy's row.
func OfPolicy(policy hubv1.Policy) *Kind {
	return All[slices.IndexFunc(All, func(kind *Kind) bool { return reflect.TypeOf(kind.NewPolicy()) == reflect.TypeOf(policy) })]
}

// RegistryReferences lists the Secrets and ConfigMaps that registries name.
func RegistryReferences(registries []spokev1.Registry) []Reference {
	var refs []Reference
	collect := func(path string, c *spokev1.Connection) {
		add := func(kind spokev1.ReferenceKind, field string, ref *spokev1.LocalReference) {
			if ref != nil {
				refs = append(refs, Reference{Kind: kind, Field: path + "." + field, Name: &ref.Name})
			}
		}
		add(spokev1.SecretReference, "caSecretRef", c.CASecretRef)
		add(spokev1.ConfigMapReference, "caConfigMapRef", c.CAConfigMapRef)
		add(spokev1.SecretReference, "clientCertSecretRef", c.ClientCertSecretRef)
		add(spokev1.SecretReference, "credentialsSecretRef", c.CredentialsSecretRef)
	}
	for i := range registries {
		registry := &registries[i]
		path := fmt.Sprintf("registries[%s]", registry.Name)
		collect(path, &registry.Connection)
		for j := range registry.Mirrors {
			collect(fmt.Sprintf("%s.mirrors[%d]", path, j), &registry.Mirrors[j].Connection)
		}
	}
	return refs
}

func nodeSummary[O spokev1.NodeConfig](obj O) Summary {
	status := obj.GetNodeConfigStatus()
	return Summary{Nodes: status.Nodes, Problems: status.Problems, ProgressingNodes: status.ProgressingNodes}
}
