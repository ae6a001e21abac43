package command

import (
	"cmp"
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
)

var operators = map[selection.Operator]metav1.LabelSelectorOperator{
	selection.Equals: metav1.LabelSelectorOpIn, selection.DoubleEquals: metav1.LabelSelectorOpIn, selection.In: metav1.LabelSelectorOpIn,
	selection.NotEquals: metav1.LabelSelectorOpNotIn, selection.NotIn: metav1.LabelSelectorOpNotIn,
	selection.Exists: metav1.LabelSelectorOpExists, selection.DoesNotExist: metav1.LabelSelectorOpDoesNotExist,
}

// ParseSelector reads a placement's selector as kubectl's -l does, which unlike
// metav1.ParseToLabelSelector includes !=. Every cluster is "{}", so that an unset
// variable in a script never selects the whole fleet.
func ParseSelector(text string) (*metav1.LabelSelector, error) {
	selector := &metav1.LabelSelector{}
	if text == "{}" {
		return selector, nil
	}
	requirements, err := labels.ParseToRequirements(text)
	if err != nil {
		return nil, err
	}
	if len(requirements) == 0 {
		return nil, errors.New("it is empty; write '{}' for every cluster")
	}
	for _, r := range requirements {
		operator, values := operators[r.Operator()], r.Values().List()
		_, repeated := selector.MatchLabels[r.Key()]
		switch {
		case operator == "":
			return nil, errors.New("a placement cannot compare with < or >")
		case operator == metav1.LabelSelectorOpIn && len(values) == 1 && !repeated:
			selector.MatchLabels = labels.Merge(selector.MatchLabels, map[string]string{r.Key(): values[0]})
		default:
			selector.MatchExpressions = append(selector.MatchExpressions, metav1.LabelSelectorRequirement{Key: r.Key(), Operator: operator, Values: values})
		}
	}
	return selector, nil
}

// ClusterSelectorUsage is the help of a flag whose value is a ClusterSelector.
const ClusterSelectorUsage = "Only the clusters with these labels, such as region=eu. '{}' is every cluster."

// ClusterSelector is the value of a flag that selects clusters by their labels. Until it is set, it matches all.
type ClusterSelector struct {
	text     string
	selector labels.Selector
}

// Given reports whether the flag is set.
func (s *ClusterSelector) Given() bool { return s.selector != nil }

// Matches reports whether a cluster with these labels is selected.
func (s *ClusterSelector) Matches(set labels.Set) bool { return !s.Given() || s.selector.Matches(set) }

// String implements pflag.Value.
func (s *ClusterSelector) String() string { return s.text }

// Type implements pflag.Value.
func (*ClusterSelector) Type() string { return "selector" }

// Set implements pflag.Value. A second selector narrows the first. If it replaced it, a command would
// reach clusters that the user has ruled out.
func (s *ClusterSelector) Set(text string) error {
	parsed, err := ParseSelector(text)
	if err != nil {
		return err
	}
	selector, err := metav1.LabelSelectorAsSelector(parsed)
	if err != nil {
		return err
	}
	if s.Given() {
		earlier, _ := s.selector.Requirements()
		selector = selector.Add(earlier...)
		text = cmp.Or(selector.String(), text)
	}
	s.text, s.selector = text, selector
	return nil
}
