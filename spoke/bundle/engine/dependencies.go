package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/fluxcd/pkg/runtime/conditions"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/spoke/bundle/problem"
)

func dependenciesOf(b spokev1.AnyBundle) (keys []kinds.Key) {
	for _, dependency := range b.GetBundleSpec().DependsOn {
		key := kinds.Key{Kind: dependency.Kind, Name: dependency.Name}
		if kind := kinds.Named(key.Kind); kind != nil && kind.Namespaced {
			key.Namespace = cmp.Or(dependency.Namespace, b.GetTargetNamespace())
		}
		keys = append(keys, key)
	}
	return keys
}

// checkDependencies returns nil if everything that the bundle depends on is Ready in its present generation.
func (s *syncer) checkDependencies(ctx context.Context) error {
	own, dependencies := s.target.Key, dependenciesOf(s.bundle)
	if len(dependencies) == 0 {
		return nil
	}
	var waiting error
	for i, key := range dependencies {
		kind := kinds.Named(key.Kind)
		switch {
		case kind == nil:
			return problem.Stalled(reasons.InvalidSpec, "dependsOn[%d]: no policy delivers the kind %s; see: kubectl api-resources --api-group spoke.hubward.dev", i, key.Kind)
		case own.Namespace != "" && key.Namespace != "" && key.Namespace != own.Namespace:
			return problem.Stalled(reasons.InvalidSpec, "dependsOn[%d]: a Bundle can depend on nothing in another namespace", i)
		}
		obj := kind.New()
		switch err := s.cluster.GetClient().Get(ctx, key.NamespacedName(), obj); {
		case apierrors.IsNotFound(err) && own.Namespace != "" && key.Namespace == "":
			// A tenant must not be able to tell which of the cluster's own objects exist.
			waiting = cmp.Or(waiting, problem.Waiting(reasons.DependencyNotReady, "it waits for the %s to be Ready", key))
		case apierrors.IsNotFound(err):
			waiting = cmp.Or(waiting, problem.Waiting(reasons.DependencyNotReady, "it waits for the %s, which this cluster does not have", key))
		case err != nil:
			return fmt.Errorf("reading the %s: %w", key, err)
		case obj.GetDeletionTimestamp() != nil || obj.GetStatus().ObservedGeneration != obj.GetGeneration() || !conditions.IsReady(obj):
			waiting = cmp.Or(waiting, problem.Waiting(reasons.DependencyNotReady, "it waits for the %s to be Ready", key))
		}
	}
	if circle := pathBetween(s.bundles(ctx), own, own); circle != nil {
		return problem.Stalled(reasons.DependencyCycle, "dependsOn forms a circle: %s", strings.Join(circle, " -> "))
	}
	return waiting
}

// pathBetween returns a chain of one or more dependencies that leads from one bundle to another, or nil.
func pathBetween(bundles []spokev1.AnyBundle, from, to kinds.Key) []string {
	edges, visited := map[kinds.Key][]kinds.Key{}, sets.New(from)
	for _, b := range bundles {
		edges[keyOf(b)] = dependenciesOf(b)
	}
	var search func(kinds.Key) []string
	search = func(at kinds.Key) []string {
		if slices.Contains(edges[at], to) {
			return []string{at.String(), to.String()}
		}
		for _, next := range edges[at] {
			if !visited.Has(next) {
				visited.Insert(next)
				if rest := search(next); rest != nil {
					return append([]string{at.String()}, rest...)
				}
			}
		}
		return nil
	}
	return search(from)
}
