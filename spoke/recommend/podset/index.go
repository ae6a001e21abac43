package podset

import (
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
)

// Index finds live pods by label, in time that does not grow with their
// namespace.
type Index struct {
	labels map[types.NamespacedName]labels.Set

	// byLabel has the pods' names under each of their labels. The empty label has all pods of a namespace.
	byLabel map[label][]string

	// truncated has the pods whose generated names may have been truncated, by their prefix.
	truncated map[types.NamespacedName][]string

	// Departed and Nodes tell this cluster's series from another's.
	Departed Departed
	Nodes    sets.Set[string]
}

// Departed are the pods that were deleted lately.
type Departed struct {
	Pods sets.Set[types.NamespacedName]

	// Complete is false if the spoke has only just started, and may have missed some.
	Complete bool
}

type label struct{ namespace, key, value string }

// NewIndex returns an empty index.
func NewIndex() *Index {
	return &Index{labels: map[types.NamespacedName]labels.Set{}, byLabel: map[label][]string{}, truncated: map[types.NamespacedName][]string{}}
}

// Add adds a pod.
func (x *Index) Add(namespace, name string, podLabels labels.Set) {
	x.labels[types.NamespacedName{Namespace: namespace, Name: name}] = podLabels
	all := label{namespace: namespace}
	x.byLabel[all] = append(x.byLabel[all], name)
	for key, value := range podLabels {
		p := label{namespace, key, value}
		x.byLabel[p] = append(x.byLabel[p], name)
	}
	if len(name) > maxPrefix {
		prefix := types.NamespacedName{Namespace: namespace, Name: name[:maxPrefix]}
		x.truncated[prefix] = append(x.truncated[prefix], name)
	}
}

func (x *Index) labelsOf(namespace, name string) (labels.Set, bool) {
	podLabels, found := x.labels[types.NamespacedName{Namespace: namespace, Name: name}]
	return podLabels, found
}

func (x *Index) match(namespace string, selector labels.Selector) []string {
	requirements, selectable := selector.Requirements()
	if !selectable {
		return nil
	}
	candidates := x.byLabel[label{namespace: namespace}]
	for _, r := range requirements {
		if value, exact := selector.RequiresExactMatch(r.Key()); exact && len(x.byLabel[label{namespace, r.Key(), value}]) < len(candidates) {
			candidates = x.byLabel[label{namespace, r.Key(), value}]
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

// isAmbiguous reports whether another workload's live pod has the same truncated prefix as the set's pods.
func (x *Index) isAmbiguous(s *Set) bool {
	if len(s.prefix) < maxPrefix || s.shapes[0] == ordinal {
		return false
	}
	for _, name := range x.truncated[types.NamespacedName{Namespace: s.namespace, Name: s.prefix[:maxPrefix]}] {
		if podLabels, _ := x.labelsOf(s.namespace, name); !s.selector.Matches(podLabels) {
			return true
		}
	}
	return false
}
