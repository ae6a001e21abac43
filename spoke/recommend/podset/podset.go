// Package podset identifies a workload's pods, including those that no longer exist. cAdvisor's series
// have a pod's name but not its owner, so the package matches the names that each controller generates.
package podset

import (
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/hubward/hubward/internal/advice"
)

const (
	// A generated name is at most this much of its prefix, and then random.
	maxPrefix = 58
	random    = `[a-z0-9]{5}`

	// hash is a ReplicaSet's pod-template-hash, which has only hexadecimal digits. It therefore cannot
	// match a word such as "gateway".
	hash = `[0-9a-f]{5,10}`
)

var (
	direct          = regexp.MustCompile(`^` + random + `$`)
	ordinal         = regexp.MustCompile(`^[0-9]+$`)
	viaSet          = regexp.MustCompile(`^` + hash + `-` + random + `$`)
	viaSetTruncated = regexp.MustCompile(`^[0-9a-f]{0,10}` + random + `$`)
	viaSchedule     = regexp.MustCompile(`^[23][0-9]{7}-`) // A CronJob's Job has the minute.
)

// Set is the pods of one target.
type Set struct {
	namespace string
	selector  labels.Selector
	index     *Index
	live      []string

	// prefix is empty if only live pods count. The rest of a name has one of the
	// shapes.
	prefix string
	shapes []*regexp.Regexp

	containers int
}

// Of returns a workload's pods. With an empty index, it recognises them by name alone.
func Of(w *advice.Workload, index *Index) *Set {
	s := Selected(w.Ref.Namespace, w.Selector, index)
	s.containers = max(len(s.live), int(w.Replicas), 1) * len(w.Containers)
	s.prefix = w.Ref.Name + "-"
	switch kind := w.Ref.Kind; {
	case !w.BuiltIn():
		s.shapes = []*regexp.Regexp{viaSet, direct, ordinal}
	case kind == "Deployment":
		s.shapes = []*regexp.Regexp{viaSet}
	case kind == "StatefulSet":
		s.shapes = []*regexp.Regexp{ordinal}
	default:
		s.shapes = []*regexp.Regexp{direct}
	}
	return s
}

// Selected returns the live pods that a selector matches.
func Selected(namespace string, selector labels.Selector, index *Index) *Set {
	s := &Set{namespace: namespace, selector: selector, index: index, live: index.match(namespace, selector)}
	s.containers = len(s.live)
	return s
}

// Namespace returns the namespace of the pods.
func (s *Set) Namespace() string { return s.namespace }

// Live is how many of the pods exist.
func (s *Set) Live() int { return len(s.live) }

// Containers estimates how many containers the pods run at a time.
func (s *Set) Containers() int { return s.containers }

// Pattern matches the names of the pods, and may match others.
func (s *Set) Pattern() string {
	var patterns []string
	if s.prefix != "" {
		patterns = append(patterns, regexp.QuoteMeta(s.prefix[:min(len(s.prefix), maxPrefix)])+"[^-]*(-[^-]+)?")
	}
	for _, pod := range s.live {
		if !s.fits(pod) {
			patterns = append(patterns, regexp.QuoteMeta(pod))
		}
	}
	return strings.Join(patterns, "|")
}

// Owns reports whether a pod is in the set. It uses the labels of a live pod, and the name of a deleted
// one.
func (s *Set) Owns(pod string) bool {
	podLabels, exists := s.index.labelsOf(s.namespace, pod)
	switch {
	case !exists:
		// A truncated name could belong to several workloads.
		return s.fits(pod) && !s.index.isAmbiguous(s)
	case !s.selector.Matches(podLabels):
		return false
	}
	// Selectors overlap more often than they should, so names count here too,
	// unless the workload names its pods in a way of its own.
	return s.fits(pod) || len(s.shapes) != 1
}

// IsForeign reports whether a pod that the set owns by name, and that has a current series from this node,
// must be another cluster's. A workload that runs no pod here has nothing to compare with.
func (s *Set) IsForeign(pod, node string) bool {
	key, departed := types.NamespacedName{Namespace: s.namespace, Name: pod}, s.index.Departed
	if _, exists := s.index.labels[key]; exists || len(s.live) == 0 || departed.Pods.Has(key) {
		return false
	}
	return departed.Complete || (node != "" && !s.index.Nodes.Has(node))
}

func (s *Set) fits(pod string) bool {
	if s.prefix == "" {
		return false
	}
	truncated := len(pod) == maxPrefix+5
	rest, found := strings.CutPrefix(pod, s.prefix)
	for _, shape := range s.shapes {
		switch {
		case truncated && shape != ordinal && len(s.prefix) > maxPrefix && pod[:maxPrefix] == s.prefix[:maxPrefix],
			truncated && shape == viaSet && found && viaSetTruncated.MatchString(rest),
			found && shape.MatchString(rest) && !viaSchedule.MatchString(rest):
			return true
		}
	}
	return false
}
