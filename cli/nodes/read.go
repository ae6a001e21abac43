// Package nodes says what state each node of a cluster is in, and which kernel settings it has. It
// is `hubward nodes`, and the dashboard shows the same model.
package nodes

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/advice"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/names"
)

// cluster is what a cluster's API server has about its nodes.
type cluster struct {
	states  map[string]*spokev1.NodeState
	configs []config

	// hasAgent has the nodes whose agent's pod is ready.
	hasAgent map[string]bool

	// hidden names what the user may not list.
	hidden []string
}

// config is a RegistryConfig or a Tuning.
type config struct {
	spokev1.Source
	*spokev1.NodeConfigStatus

	selector labels.Selector
}

// Read returns the nodes that a selector matches, by name. It fails if the user may not list
// Nodes. Without the rights to the rest, their states are Unknown.
func Read(ctx context.Context, c client.Client, selector labels.Selector) ([]Node, error) {
	var objects []*corev1.Node
	if err := advice.Each(ctx, c, &corev1.NodeList{}, func(node *corev1.Node) error {
		objects = append(objects, node)
		return nil
	}, client.MatchingLabelsSelector{Selector: selector}); err != nil {
		return nil, fmt.Errorf("listing the Nodes: %w", err)
	}
	cl := &cluster{states: map[string]*spokev1.NodeState{}, hasAgent: map[string]bool{}}
	if err := cl.read(ctx, c); err != nil {
		return nil, err
	}
	nodes := make([]Node, len(objects))
	for i, object := range objects {
		nodes[i] = cl.evaluate(object)
	}
	slices.SortFunc(nodes, func(a, b Node) int { return strings.Compare(a.Name, b.Name) })
	return nodes, nil
}

func (cl *cluster) read(ctx context.Context, c client.Client) error {
	if err := cl.note("NodeStates", advice.Each(ctx, c, &spokev1.NodeStateList{}, func(state *spokev1.NodeState) error {
		cl.states[state.Name] = state
		return nil
	})); err != nil {
		return err
	}
	if err := cl.note("Pods in "+names.Agent, advice.Each(ctx, c, &corev1.PodList{}, func(pod *corev1.Pod) error {
		cl.hasAgent[pod.Spec.NodeName] = cl.hasAgent[pod.Spec.NodeName] || isReadyAgent(pod)
		return nil
	}, client.InNamespace(names.Agent))); err != nil {
		return err
	}
	for _, kind := range kinds.All {
		if !kind.IsForNodes {
			continue
		}
		objects, err := kind.List(ctx, c)
		if err := cl.note(kind.Name+"s", err); err != nil {
			return err
		}
		for _, obj := range objects {
			cl.configs = append(cl.configs, newConfig(kind.Name, obj.(spokev1.NodeConfig)))
		}
	}
	return nil
}

// note remembers a list that was refused, and returns any other error.
func (cl *cluster) note(what string, err error) error {
	if apierrors.IsForbidden(err) {
		cl.hidden = append(cl.hidden, what)
	} else if err != nil {
		return fmt.Errorf("listing the %s: %w", what, err)
	}
	return nil
}

func newConfig(kind string, obj spokev1.NodeConfig) config {
	c := config{spokev1.Source{Kind: kind, Name: obj.GetName()}, obj.GetNodeConfigStatus(), labels.Everything()}
	if wanted := obj.GetNodeConfigSpec().NodeSelector; wanted != nil {
		var err error
		if c.selector, err = metav1.LabelSelectorAsSelector(wanted); err != nil {
			c.selector = labels.Nothing()
		}
	}
	return c
}

func isReadyAgent(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOf(pod)
	return owner != nil && owner.Kind == "DaemonSet" && owner.Name == names.Agent && pod.DeletionTimestamp == nil &&
		slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
		})
}
