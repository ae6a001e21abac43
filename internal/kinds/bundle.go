package kinds

import (
	"context"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
)

var bundle = row[*hubv1.BundlePolicy, *spokev1.Bundle, spokev1.BundleSpec]{
	namespaced: true,
	template:   func(p *hubv1.BundlePolicy) *spokev1.BundleSpec { return &p.Spec.Template },
	spec:       func(b *spokev1.Bundle) *spokev1.BundleSpec { return &b.Spec },
	bundle:     func(s *spokev1.BundleSpec) *spokev1.BundleSpec { return s },
	references: bundleReferences,
	summary:    bundleSummary[*spokev1.Bundle],
}

var clusterBundle = row[*hubv1.ClusterBundlePolicy, *spokev1.ClusterBundle, spokev1.ClusterBundleSpec]{
	template:   func(p *hubv1.ClusterBundlePolicy) *spokev1.ClusterBundleSpec { return &p.Spec.Template },
	spec:       func(b *spokev1.ClusterBundle) *spokev1.ClusterBundleSpec { return &b.Spec },
	bundle:     func(s *spokev1.ClusterBundleSpec) *spokev1.BundleSpec { return &s.BundleSpec },
	references: func(s *spokev1.ClusterBundleSpec) []Reference { return bundleReferences(&s.BundleSpec) },
	summary:    bundleSummary[*spokev1.ClusterBundle],
}

// Bundles returns the rows of the two kinds of bundle.
func Bundles() (rows []*Kind) {
	for _, kind := range All {
		if kind.IsBundle {
			rows = append(rows, kind)
		}
	}
	return rows
}

// ListBundles returns the bundles of both kinds. They are a cache's own, and must not be modified.
func ListBundles(ctx context.Context, cached client.Client) (all []spokev1.AnyBundle, _ error) {
	for _, kind := range Bundles() {
		objects, err := kind.List(ctx, cached, client.UnsafeDisableDeepCopy)
		if err != nil {
			return nil, err
		}
		for _, obj := range objects {
			all = append(all, obj.(spokev1.AnyBundle))
		}
	}
	return all, nil
}

// bundleReferences leaves out credentialsSecretRef, which never travels.
func bundleReferences(s *spokev1.BundleSpec) (refs []Reference) {
	for i := range s.Secrets {
		refs = append(refs, Reference{Kind: spokev1.SecretReference, Field: fmt.Sprintf("secrets[%d]", i), Name: &s.Secrets[i].Name})
	}
	if s.Chart != nil {
		for i := range s.Chart.ValuesFrom {
			refs = append(refs, Reference{Kind: spokev1.SecretReference, Field: fmt.Sprintf("chart.valuesFrom[%d]", i), Name: &s.Chart.ValuesFrom[i].SecretRef.Name})
		}
	}
	return refs
}

func bundleSummary[O spokev1.AnyBundle](obj O) Summary {
	status := obj.GetBundleStatus()
	return Summary{ObjectCount: status.ObjectCount, Objects: status.Objects, Kept: status.Kept}
}
