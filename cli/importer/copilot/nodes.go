package copilot

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/hubward/hubward/cli/importer/manifest"
)

// selectNodes converts a selector, which runtime-copilot's API says is for nodes,
// and its controller never matches with one. So a selector that was copied from its
// example, which has a workload's label, must not come into effect: it would select
// no node. Any other says where its author wants credentials and skip_verify to go.
func selectNodes(field manifest.Field) *metav1.LabelSelector {
	written := manifest.Peek[metav1.LabelSelector](field)
	keys := slices.Collect(maps.Keys(written.MatchLabels))
	for _, expression := range written.MatchExpressions {
		keys = append(keys, expression.Key)
	}
	if slices.ContainsFunc(keys, isWorkloadLabel) {
		field.Drop("it has a workload's label, which nodes seldom have, so the result is for every node, as in runtime-copilot; to select nodes, set nodeSelector")
		return nil
	}
	selector := manifest.Take[metav1.LabelSelector](field)
	if len(keys) == 0 {
		return nil
	}
	if _, err := metav1.LabelSelectorAsSelector(&selector); err != nil {
		field.Refuse(manifest.InvalidSelector)
	} else {
		field.Note("becomes nodeSelector, where runtime-copilot configured every node whatever this said; if other nodes pull from these registries, remove it")
	}
	return &selector
}

func isWorkloadLabel(key string) bool {
	return key == "app" || key == "k8s-app" || key == "name" || strings.HasPrefix(key, "app.kubernetes.io/")
}

func selectNode(field manifest.Field) *metav1.LabelSelector {
	name := manifest.Take[string](field)
	if name == "" || len(validation.IsValidLabelValue(name)) > 0 {
		field.Refuse("must be a node's name that fits the label %s", corev1.LabelHostname)
	} else {
		field.Note("becomes a selector of the label %s; check that the node has its name there", corev1.LabelHostname)
	}
	return &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelHostname: name}}
}
