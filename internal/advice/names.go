package advice

import (
	"k8s.io/apimachinery/pkg/runtime/schema"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/names"
)

// Name returns a Recommendation's name. It outlasts a new version of the
// target's API.
func Name(spec spokev1.RecommendationSpec) string {
	return names.Child(spec.TargetRef.Name, string(spec.Recommender), spec.TargetRef.Kind, spec.Rule, GroupKind(spec.TargetRef.APIVersion, spec.TargetRef.Kind).Group)
}

// GroupKind returns a kind without its version.
func GroupKind(apiVersion, kind string) schema.GroupKind {
	return schema.FromAPIVersionAndKind(apiVersion, kind).GroupKind()
}
