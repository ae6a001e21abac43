package crane

import (
	"cmp"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/cli/importer/manifest"
)

// rule builds a RecommendationRule.
type rule struct {
	object *manifest.Object
	global *configuration
	spec   spokev1.RecommendationRuleSpec
	wanted []requested
}

// requested is a recommender that the source asks for.
type requested struct {
	name          string
	field, config manifest.Field
}

func (r *rule) runEvery(interval time.Duration) {
	r.spec.RunInterval = &metav1.Duration{Duration: interval.Round(time.Second)}
}

// produce keeps the selectors and recommenders that belong together. Crane tries
// every pair and ignores the rest, where Hubward would refuse the rule.
func (r *rule) produce(alias string) {
	var useful []spokev1.RecommenderName
	for _, item := range r.object.At("spec", "resourceSelectors").Items() {
		selector := readSelector(item)
		suited := recommendersFor(selector)
		if !slices.ContainsFunc(r.wanted, func(w requested) bool { return slices.Contains(suited, spokev1.RecommenderName(w.name)) }) {
			item.Warn("dropped: none of these recommenders advises on a %s", selector.Kind)
			continue
		}
		r.spec.ResourceSelectors, useful = append(r.spec.ResourceSelectors, selector), append(useful, suited...)
	}
	for _, w := range r.wanted {
		name := spokev1.RecommenderName(w.name)
		switch _, known := settingsOf[name]; {
		case !known:
			w.field.Warn("dropped: Hubward has no recommender %q, and runs no plugins", w.name)
			w.field.Strip()
			w.config.Strip()
		case !slices.Contains(useful, name):
			w.field.Note("not imported: no selector has a kind that %s advises on", name)
			w.config.Strip()
		default:
			r.add(name, w)
		}
	}
	if len(r.spec.Recommenders) == 0 {
		r.object.At().Warn("left out: it has no selector and recommender that go together")
		return
	}
	r.object.Produce(&spokev1.RecommendationRule{Spec: r.spec}, alias)
}

// add lays a recommender's settings over those of an earlier mention, as Crane does.
func (r *rule) add(name spokev1.RecommenderName, w requested) {
	i := slices.IndexFunc(r.spec.Recommenders, func(other spokev1.Recommender) bool { return other.Name == name })
	if i < 0 {
		i = len(r.spec.Recommenders)
		r.spec.Recommenders = append(r.spec.Recommenders, spokev1.Recommender{Name: name, Config: r.global.defaultsOf(name, r.object)})
	}
	readSettings(name, w.config, r.spec.Recommenders[i].Config)
	if name == spokev1.RecommenderResource {
		w.field.Note("its config spells out Crane's defaults; for Hubward's own sizing, remove the percentiles, the margins and limits")
	}
}

var apiVersions = map[string]string{
	"Deployment": "apps/v1", "StatefulSet": "apps/v1", "DaemonSet": "apps/v1", "ReplicaSet": "apps/v1",
	"Node": "v1", "PersistentVolume": "v1", "Service": "v1", "ReplicationController": "v1",
}

func readSelector(item manifest.Field) spokev1.ResourceSelector {
	selector := manifest.Take[spokev1.ResourceSelector](item)
	selector.APIVersion = cmp.Or(selector.APIVersion, apiVersions[selector.Kind])
	if faults := validation.ValidateLabelSelector(selector.LabelSelector, validation.LabelSelectorValidationOptions{}, field.NewPath("labelSelector")); len(faults) > 0 {
		item.At("labelSelector").Refuse(manifest.InvalidSelector)
	}
	if apiVersions[selector.Kind] == "" && recommendersFor(selector) != nil {
		item.Note("list its resource under recommendations.customWorkloads in the spoke chart, which grants the right to read it")
	}
	return selector
}

func recommendersFor(selector spokev1.ResourceSelector) []spokev1.RecommenderName {
	if strings.HasPrefix(selector.APIVersion, "batch/") { // Jobs have no scale subresource.
		return nil
	}
	if selector.APIVersion != "v1" || selector.Kind == "ReplicationController" {
		return []spokev1.RecommenderName{spokev1.RecommenderResource, spokev1.RecommenderReplicas, spokev1.RecommenderHPA}
	}
	return map[string][]spokev1.RecommenderName{
		"Node": {spokev1.RecommenderIdleNode}, "PersistentVolume": {spokev1.RecommenderVolume}, "Service": {spokev1.RecommenderService},
	}[selector.Kind]
}

func unique(all []string) (kept []string) {
	for _, item := range all {
		if !slices.Contains(kept, item) {
			kept = append(kept, item)
		}
	}
	return kept
}
