package bundles

import (
	"maps"
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/hubward/hubward/cli/importer/manifest"
)

// maxSelectors bounds the policies that one object becomes, whose number could grow exponentially.
const maxSelectors = 16

// TooManySelectors is why an object is left out when Subtract or Union fails.
const TooManySelectors = "its clusters would take too many selectors; give them a common label, and select that"

type (
	selector    = metav1.LabelSelector
	requirement = metav1.LabelSelectorRequirement
)

// TakeSelector returns a valid label selector, or nil if the field is absent.
func TakeSelector(field manifest.Field) *metav1.LabelSelector {
	taken := manifest.Take[*selector](field)
	if _, err := metav1.LabelSelectorAsSelector(taken); err != nil {
		field.Refuse(manifest.InvalidSelector)
		return &selector{}
	}
	return taken
}

// And returns the selector of the clusters that all select. It skips those that are nil.
func And(selectors ...*metav1.LabelSelector) *metav1.LabelSelector {
	all := &selector{}
	for _, s := range selectors {
		for _, r := range requirements(s) {
			_, repeated := all.MatchLabels[r.Key]
			switch {
			case slices.ContainsFunc(requirements(all), func(other requirement) bool { return reflect.DeepEqual(r, other) }):
			case r.Operator == metav1.LabelSelectorOpIn && len(r.Values) == 1 && !repeated:
				all.MatchLabels = labels.Merge(all.MatchLabels, labels.Set{r.Key: r.Values[0]})
			default:
				all.MatchExpressions = append(all.MatchExpressions, r)
			}
		}
	}
	return all
}

// In selects the clusters whose label has one of these values.
func In(key string, values ...string) *metav1.LabelSelector {
	return only(requirement{Key: key, Operator: metav1.LabelSelectorOpIn, Values: values})
}

func only(r ...requirement) *selector { return &selector{MatchExpressions: r} }

func requirements(s *selector) (all []requirement) {
	if s == nil {
		return nil
	}
	for _, key := range slices.Sorted(maps.Keys(s.MatchLabels)) {
		all = append(all, In(key, s.MatchLabels[key]).MatchExpressions...)
	}
	return append(all, s.MatchExpressions...)
}

// Possible reports whether any cluster could match a selector.
func Possible(s *metav1.LabelSelector) bool {
	byKey := map[string][]requirement{}
	for _, r := range requirements(s) {
		byKey[r.Key] = append(byKey[r.Key], r)
	}
	for key, about := range byKey {
		// A label is absent, or has a value that is named, or has any other.
		candidates := []labels.Set{{}, {key: "any other"}}
		for _, r := range about {
			for _, value := range r.Values {
				candidates = append(candidates, labels.Set{key: value})
			}
		}
		parsed, err := metav1.LabelSelectorAsSelector(only(about...))
		if err == nil && !slices.ContainsFunc(candidates, func(set labels.Set) bool { return parsed.Matches(set) }) {
			return false
		}
	}
	return true
}

var opposites = map[metav1.LabelSelectorOperator]metav1.LabelSelectorOperator{
	metav1.LabelSelectorOpIn: metav1.LabelSelectorOpNotIn, metav1.LabelSelectorOpNotIn: metav1.LabelSelectorOpIn,
	metav1.LabelSelectorOpExists: metav1.LabelSelectorOpDoesNotExist, metav1.LabelSelectorOpDoesNotExist: metav1.LabelSelectorOpExists,
}

// Subtract returns the selectors of the clusters that one of from selects, and none of excluded. If no two
// of from overlap, no two of the result do. It fails if there would be too many.
func Subtract(from, excluded []*metav1.LabelSelector) ([]*metav1.LabelSelector, bool) {
	for _, out := range excluded {
		var rest []*selector
		for _, s := range from {
			if !Possible(And(s, out)) {
				rest = append(rest, s)
				continue
			}
			for _, r := range requirements(out) {
				if piece := And(s, only(requirement{Key: r.Key, Operator: opposites[r.Operator], Values: r.Values})); Possible(piece) {
					rest = append(rest, piece)
				}
				s = And(s, only(r))
			}
		}
		if from = rest; len(from) > maxSelectors {
			return nil, false
		}
	}
	return from, true
}

// Union returns selectors that do not overlap, and together select what any of these does.
// It fails if there would be too many.
func Union(selectors []*metav1.LabelSelector) (union []*metav1.LabelSelector, _ bool) {
	for _, s := range selectors {
		pieces, ok := Subtract([]*selector{s}, union)
		if len(union) == 1 && len(pieces) > 0 {
			if joined := join(union[0], s); joined != nil {
				union[0] = joined
				continue
			}
		}
		if union = append(union, pieces...); !ok || len(union) > maxSelectors {
			return nil, false
		}
	}
	return union, true
}

// join returns one selector for two that differ only in the values of one label, or else nil.
func join(a, b *selector) *selector {
	left, right := requirements(a), requirements(b)
	if rest, ok := Subtract([]*selector{a}, []*selector{b}); ok && len(rest) == 0 {
		return b
	}
	var common []requirement
	left = slices.DeleteFunc(left, func(r requirement) bool {
		i := slices.IndexFunc(right, func(other requirement) bool { return reflect.DeepEqual(r, other) })
		if i >= 0 {
			common, right = append(common, r), slices.Delete(right, i, i+1)
		}
		return i >= 0
	})
	if len(left) != 1 || len(right) != 1 || left[0].Key != right[0].Key || left[0].Operator != metav1.LabelSelectorOpIn || right[0].Operator != metav1.LabelSelectorOpIn {
		return nil
	}
	return And(only(common...), In(left[0].Key, sets.List(sets.New(left[0].Values...).Insert(right[0].Values...))...))
}
