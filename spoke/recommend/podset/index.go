package podset

import (
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
)

// Index finds live pods by label, in time that does not grow with their
// namespace. A nil Index has no pods.
type Index struct {
	labels map[types.NamespacedName]labels.Set

	// postings has pods' names under each of their labels, and under none.
	postings map[posting][]string

	// cut has the pods whose names are as long as can be, by their prefix.
	cut map[types.NamespacedName][]string
}

type posting struct{ namespace, key, value string }

// NewIndex returns an empty index.
func NewIndex() *Index {
	return &Index{labels: map[types.NamespacedName]labels.Set{}, postings: map[posting][]string{}, cut: map[types.NamespacedName][]string{}}
}

// Add adds a pod.
func (x *Index) Add(namespace, name string, podLabels labels.Set) {
	x.labels[types.NamespacedName{Namespace: namespace, Name: name}] = podLabels
	all := posting{namespace: namespace}
	x.postings[all] = append(x.postings[all], name)
	for key, value := range podLabels {
		p := posting{namespace, key, value}
		x.postings[p] = append(x.postings[p], name)
	}
	if len(name) > maxPrefix {
		prefix := types.NamespacedName{Namespace: namespace, Name: name[:maxPrefix]}
		x.cut[prefix] = append(x.cut[prefix], name)
	}
}

func (x *Index) labelsOf(namespace, name string) (labels.Set, bool) {
	if x == nil {
		return nil, false
	}
	podLabels, found := x.labels[types.NamespacedName{Namespace: namespace, Name: name}]
	return podLabels, found
}

func (x *Index) match(namespace string, selector labels.Selector) []string {
	requirements, selectable := selector.Requirements()
	if x == nil || !selectable {
		return nil
	}
	candidates := x.postings[posting{namespace: namespace}]
	for _, r := range requirements {
		if value, exact := selector.RequiresExactMatch(r.Key()); exact && len(x.postings[posting{namespace, r.Key(), value}]) < len(candidates) {
			candidates = x.postings[posting{namespace, r.Key(), value}]
		}
	}
	var matched []string
	for _, name := range candidates {
		if podLabels, _ := x.labelsOf(namespace, name); selector.Matches(podLabels) {
			matched = append(matched, name)
		}
	}
	return matched
}

// isContested reports whether a live pod that is not the set's has its prefix,
// as far as names keep that.
func (x *Index) isContested(s *Set) bool {
	if x == nil || len(s.prefix) < maxPrefix || s.shapes[0] == ordinal {
		return false
	}
	for _, name := range x.cut[types.NamespacedName{Namespace: s.namespace, Name: s.prefix[:maxPrefix]}] {
		if podLabels, _ := x.labelsOf(s.namespace, name); !s.selector.Matches(podLabels) {
			return true
		}
	}
	return false
}
