package fluidos

import (
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/cli/importer/manifest"
)

// filters has each resource's key in a selector's filters, and in the matchSelector
// and rangeSelector of releases before 0.1.
var filters = []struct {
	name                corev1.ResourceName
	key, match, inRange string
}{
	{corev1.ResourceCPU, "cpuFilter", "cpu", "Cpu"},
	{corev1.ResourceMemory, "memoryFilter", "memory", "Memory"},
	{corev1.ResourcePods, "podsFilter", "pods", "Pods"},
	{corev1.ResourceEphemeralStorage, "storageFilter", "ephemeralStorage", "Eph"},
}

// readSelector returns a selector, and what FLUIDOS buys with it: each least amount.
func readSelector(field manifest.Field) (selector spokev1.OfferSelector, request corev1.ResourceList) {
	selector.Architecture = manifest.Take[string](field.At("architecture"))
	if filter := field.At("filters", "architectureFilter"); filter.Present() {
		selector.Architecture = readArchitecture(filter)
	}
	oldMatch, oldRange := field.At("matchSelector"), field.At("rangeSelector")
	bounded, request := map[corev1.ResourceName]spokev1.Range{}, corev1.ResourceList{}
	for _, f := range filters {
		exact, least, most := oldMatch.At(f.match), oldRange.At("min"+f.inRange), oldRange.At("Max"+f.inRange)
		if filter := field.At("filters", f.key); filter.Present() {
			switch data := filter.At("data"); manifest.Take[string](filter.At("name")) {
			case "Match":
				exact = data.At("value")
			case "Range":
				least, most = data.At("min"), data.At("max")
			default:
				filter.Refuse("its name must be Match or Range")
			}
		}
		if bounds := readBounds(f.name, exact, least, most); bounds != (spokev1.Range{}) {
			if bounded[f.name] = bounds; bounds.Min != nil {
				request[f.name] = *bounds.Min
			}
		}
	}
	for _, gpu := range []manifest.Field{oldMatch.At("gpu"), oldRange.At("minGpu"), oldRange.At("MaxGpu")} {
		dropAmount(gpu, whyNoGPU)
	}
	for _, storage := range []manifest.Field{oldMatch.At("storage"), oldRange.At("minStorage"), oldRange.At("MaxStorage")} {
		dropAmount(storage, whyNoStorage)
	}
	if len(bounded) > 0 {
		selector.Resources = bounded
	}
	selector.Piece = onOneNode(request)
	return selector, request
}

func readBounds(name corev1.ResourceName, exact, least, most manifest.Field) spokev1.Range {
	if amount := takeAmount(name, exact); amount != nil {
		exact.Note("becomes the least, since an offer is what is free on many nodes, and is seldom exactly this")
		return spokev1.Range{Min: amount}
	}
	bounds := spokev1.Range{Min: takeAmount(name, least), Max: takeAmount(name, most)}
	switch {
	case bounds.Max == nil:
	case bounds.Min != nil && bounds.Min.Cmp(*bounds.Max) > 0:
		most.Refuse("must be no less than the least")
	default:
		most.Note("bounds what is free on all of an offer's nodes, where it bounded one node; remove it to consider larger offers")
	}
	return bounds
}

// architectures are those of Kubernetes's releases.
var architectures = []string{"amd64", "arm", "arm64", "ppc64le", "s390x"}

func readArchitecture(filter manifest.Field) string {
	switch manifest.Take[string](filter.At("name")) {
	case "Match":
		return manifest.Take[string](filter.At("data", "value"))
	case "Range":
		field := filter.At("data", "regex")
		pattern, err := regexp.Compile(manifest.Take[string](field))
		if err != nil {
			field.Refuse("must be a regular expression")
			return ""
		}
		switch matches := slices.DeleteFunc(slices.Clone(architectures), func(name string) bool { return !pattern.MatchString(name) }); len(matches) {
		case 0:
			field.Refuse("matches no architecture that a node reports, such as amd64 or arm64")
		case 1:
			return matches[0]
		case len(architectures):
		default:
			field.Warn("dropped, so any architecture will do: it matches %v, and selector.architecture takes one", matches)
		}
	default:
		filter.Refuse("its name must be Match or Range")
	}
	return ""
}
