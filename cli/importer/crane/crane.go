// Package crane imports Crane's RecommendationRules and Analytics, with the
// RecommendationConfiguration that gives them defaults.
package crane

import (
	"cmp"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/cli/importer/manifest"
	"github.com/hubward/hubward/internal/names"
)

// systemNamespace is where an Analytics covers every namespace.
const systemNamespace = "crane-system"

// Claims reports whether a kind is Crane's.
func Claims(kind schema.GroupKind) bool { return strings.HasSuffix(kind.Group, ".crane.io") }

// results are the kinds that Crane's controllers write.
var results = map[string]string{
	"Recommendation":       "it is a result, which a rule's first run makes anew; import the RecommendationRule or Analytics, or write a rule whose selector names this target",
	"Substitute":           "it is a result of an EffectiveHorizontalPodAutoscaler",
	"NodeResourceTopology": "it is what Crane's agent found on a node",
}

// otherGroups say why the rest of Crane has no counterpart.
var otherGroups = map[string]string{
	"autoscaling.crane.io":      "Hubward advises on autoscalers, and runs none; keep Crane for this, or use a HorizontalPodAutoscaler or VerticalPodAutoscaler",
	"prediction.crane.io":       "Hubward advises from history, and makes no forecasts; keep Crane for this",
	"ensurance.crane.io":        "Hubward neither throttles nor evicts pods; keep Crane's agent for this",
	"scheduler.policy.crane.io": "Hubward schedules no pods; keep Crane's scheduler for this",
}

// Convert decides what becomes of each object.
func Convert(objects []*manifest.Object) {
	global := readConfiguration(objects)
	for _, o := range objects {
		switch {
		case o.Kind == configurationKind:
		case o.Kind == "RecommendationRule":
			convertRule(o, objects, global)
		case o.Kind == "Analytics":
			convertAnalytics(o, global)
		case o.Kind == "ConfigSet":
			o.LeaveOut("Hubward has no settings by target; give those targets a rule of their own, with these properties as its config")
		case results[o.Kind] != "":
			o.Dismiss("%s", results[o.Kind])
		default:
			o.LeaveOut("%s", cmp.Or(otherGroups[o.Group], "Hubward has no counterpart of this kind; it takes RecommendationRule and Analytics"))
		}
	}
	global.leaveOutUnused()
}

func convertRule(o *manifest.Object, all []*manifest.Object, global *configuration) {
	if converted := o.At("metadata", "annotations", "analysis.crane.io/analytics-conversion"); converted.Present() {
		for _, other := range all {
			if other.Kind == "Analytics" && other.Name == o.Name {
				o.Dismiss("it is a result of the %s, which is imported", other)
				return
			}
		}
		converted.Strip()
	}
	spec := o.At("spec")
	r := rule{object: o, global: global}
	namespaces := spec.At("namespaceSelector")
	if manifest.Take[bool](namespaces.At("any")) {
		namespaces.At("matchNames").Dismiss("any: true beside it selects every namespace")
		r.spec.NamespaceSelector = &spokev1.NamespaceSelector{Any: true}
	} else if listed := unique(manifest.Take[[]string](namespaces.At("matchNames"))); len(listed) > 0 {
		r.spec.NamespaceSelector = &spokev1.NamespaceSelector{MatchNames: listed}
	} else if !o.Failed() {
		o.LeaveOut("its namespaceSelector has neither any: true nor matchNames, so Crane selects nothing, not even Nodes; set one")
		return
	}
	if text := strings.TrimSpace(manifest.Take[string](spec.At("runInterval"))); text != "" {
		if interval, err := time.ParseDuration(text); err != nil {
			spec.At("runInterval").Refuse("must be a duration in hours, minutes or seconds, such as 24h")
		} else {
			r.runEvery(interval)
		}
	}
	for _, item := range spec.At("recommenders").Items() {
		r.wanted = append(r.wanted, requested{name: manifest.Take[string](item.At("name")), field: item, config: item.At("config")})
	}
	r.produce("")
}

// convertAnalytics makes the rule that Crane itself makes of its older kind.
func convertAnalytics(o *manifest.Object, global *configuration) {
	spec, namespace := o.At("spec"), cmp.Or(o.Namespace, "default")
	r := rule{object: o, global: global}
	r.spec.NamespaceSelector = &spokev1.NamespaceSelector{MatchNames: []string{namespace}}
	switch o.Namespace {
	case systemNamespace:
		r.spec.NamespaceSelector = &spokev1.NamespaceSelector{Any: true}
	case "":
		o.At().Note("it names no namespace, so it covers default; choose another with --namespace")
	}
	strategy, period := spec.At("completionStrategy", "completionStrategyType"), spec.At("completionStrategy", "periodSeconds")
	switch manifest.Take[string](strategy) {
	case "", "Once":
		period.Dismiss("it has no effect unless completionStrategyType is Periodical")
	case "Periodical":
		r.runEvery(time.Duration(manifest.Take[int32](period)) * time.Second)
	default:
		strategy.Refuse("must be Once or Periodical")
	}
	r.wanted = []requested{{name: manifest.Take[string](spec.At("type")), field: spec.At("type"), config: spec.At("config")}}
	r.produce(names.Joined(namespace, o.Name))
}
