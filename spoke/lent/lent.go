// Package lent is the format of a namespace that is lent to another cluster. The
// provider marks it, the chart's admission policy holds its pods to the marks, and
// whatever renders a pod for it reads them.
package lent

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/market"
	"github.com/hubward/hubward/internal/names"
)

// BuyerRole is the spoke chart's ClusterRole for what a buyer may do in its namespace.
const BuyerRole = "hubward-buyer"

const (
	// nodesAnnotation lists what a pod must ask of its node, in a form that CEL can
	// split: "key Operator value,value; key Operator".
	nodesAnnotation = "hubward.dev/required-nodes"

	// resourcesAnnotation lists the resources that a pod may ask for, with commas. A
	// quota bounds only those that it names, and a node may bring a new one.
	resourcesAnnotation = "hubward.dev/bought-resources"

	// closedAnnotation lists the nodes that take none of its pods, with commas.
	closedAnnotation = "hubward.dev/closed-nodes"

	// limitsAnnotation is "true" if the quota bounds the pods' limits.
	limitsAnnotation = "hubward.dev/bounded-limits"

	// defaultsAnnotation is read by the PodNodeSelector admission plugin, where that
	// is on. Pods then need not repeat the selector.
	defaultsAnnotation = "scheduler.alpha.kubernetes.io/node-selector"
)

var operators = map[selection.Operator]corev1.NodeSelectorOperator{
	selection.Equals: corev1.NodeSelectorOpIn, selection.In: corev1.NodeSelectorOpIn, selection.NotIn: corev1.NodeSelectorOpNotIn,
	selection.Exists: corev1.NodeSelectorOpExists, selection.DoesNotExist: corev1.NodeSelectorOpDoesNotExist,
}

// Mark makes a namespace an Allocation's, for the nodes and resources that it was granted,
// less the nodes that are closed.
func Mark(namespace *corev1.Namespace, a *spokev1.Allocation, closed []string) error {
	requirements, err := labels.ParseToRequirements(a.Status.NodeSelector)
	if err != nil {
		return fmt.Errorf("reading the node selector: %w", err)
	}
	var required, defaults []string
	for _, r := range requirements {
		operator, known := operators[r.Operator()]
		if !known {
			return fmt.Errorf("the node selector has the operator %s, which no Flavor can have", r.Operator())
		}
		values := r.Values().List()
		required = append(required, strings.TrimSpace(fmt.Sprintf("%s %s %s", r.Key(), operator, strings.Join(values, ","))))
		if operator == corev1.NodeSelectorOpIn && len(values) == 1 {
			defaults = append(defaults, r.Key()+"="+values[0])
		}
	}
	var bought []string
	for _, name := range slices.Sorted(maps.Keys(a.Status.Resources)) {
		bought = append(bought, string(name))
	}
	namespace.Labels = labels.Merge(namespace.Labels, labels.Set{
		spokev1.AllocationLabel:                      a.Name,
		names.ManagedByLabel:                         names.Manager,
		"pod-security.kubernetes.io/enforce":         "restricted",
		"pod-security.kubernetes.io/enforce-version": "latest",
		"pod-security.kubernetes.io/warn":            "restricted",
	})
	namespace.Annotations = labels.Merge(namespace.Annotations, labels.Set{
		nodesAnnotation:     strings.Join(required, "; "),
		resourcesAnnotation: strings.Join(bought, ","),
	})
	if a.Status.Safeguarded {
		namespace.Annotations[closedAnnotation], namespace.Annotations[limitsAnnotation] = strings.Join(closed, ","), "true"
	}
	if len(defaults) > 0 {
		namespace.Annotations[defaultsAnnotation] = strings.Join(defaults, ",")
	}
	return nil
}

// requirementsOf returns what a namespace's pods must ask of their nodes.
func requirementsOf(namespace *corev1.Namespace) (required []corev1.NodeSelectorRequirement) {
	marked := namespace.Annotations[nodesAnnotation]
	if marked == "" {
		return nil
	}
	for text := range strings.SplitSeq(marked, "; ") {
		key, rest, _ := strings.Cut(text, " ")
		operator, values, _ := strings.Cut(rest, " ")
		r := corev1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOperator(operator)}
		if r.Operator == corev1.NodeSelectorOpIn || r.Operator == corev1.NodeSelectorOpNotIn {
			r.Values = strings.Split(values, ",")
		}
		required = append(required, r)
	}
	return required
}

// NodeSelector returns the node selector with which a namespace was marked.
func NodeSelector(namespace *corev1.Namespace) (string, error) {
	selector := &metav1.LabelSelector{}
	for _, r := range requirementsOf(namespace) {
		selector.MatchExpressions = append(selector.MatchExpressions, metav1.LabelSelectorRequirement{
			Key: r.Key, Operator: metav1.LabelSelectorOperator(r.Operator), Values: r.Values,
		})
	}
	return market.SelectorText(selector)
}

// Confine gives a pod the node affinity and the limits that its namespace requires, if any.
func Confine(namespace *corev1.Namespace, pod *corev1.PodSpec) {
	if namespace.Annotations[limitsAnnotation] == "true" {
		limit(pod.InitContainers)
		limit(pod.Containers)
	}
	required := requirementsOf(namespace)
	if len(required) == 0 {
		return
	}
	affinity := cmp.Or(pod.Affinity.DeepCopy(), &corev1.Affinity{})
	affinity.NodeAffinity = cmp.Or(affinity.NodeAffinity, &corev1.NodeAffinity{})
	selector := cmp.Or(affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution, &corev1.NodeSelector{})
	if len(selector.NodeSelectorTerms) == 0 {
		selector.NodeSelectorTerms = []corev1.NodeSelectorTerm{{}}
	}
	// Terms are alternatives, so each must have every requirement.
	for i := range selector.NodeSelectorTerms {
		term := &selector.NodeSelectorTerms[i]
		term.MatchExpressions = append(term.MatchExpressions, required...)
	}
	affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution = selector
	pod.Affinity = affinity
}

// limit gives each request that has no limit one of the same size. The namespace's default
// limit is small, and a request above it would be invalid.
func limit(containers []corev1.Container) {
	for i := range containers {
		if resources := &containers[i].Resources; len(resources.Requests) > 0 {
			limits := maps.Clone(resources.Requests)
			maps.Copy(limits, resources.Limits)
			resources.Limits = limits
		}
	}
}
