package inspect

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/text"
)

// ManageContainerdConfig is the chart's value that has the agent set containerd's config_path.
const ManageContainerdConfig = "nodeAgent.manageContainerdConfig=true"

// ConfigPaths names the nodes whose containerd takes no RegistryConfig, for want of a config_path.
type ConfigPaths struct {
	// Unset are those whose agent has found that.
	Unset []string

	// Stock are kubeadm's nodes whose agent has not looked yet. Neither kubeadm nor containerd's
	// packages set a usable config_path.
	Stock []string
}

// Problem describes the nodes, or returns "" if there are none.
func (c ConfigPaths) Problem() string {
	switch {
	case len(c.Unset) > 0:
		return fmt.Sprintf("containerd has no usable config_path on %s, such as %s, so every RegistryPolicy fails there", text.Count(len(c.Unset), "node"), c.Unset[0])
	case len(c.Stock) > 0:
		return fmt.Sprintf("kubeadm leaves containerd without a config_path, so unless you have set one, every RegistryPolicy will fail on %s, such as %s", text.Count(len(c.Stock), "node"), c.Stock[0])
	}
	return ""
}

// FindConfigPaths works with or without the spoke's chart. Only an agent can read a node's files, so
// until one has, it goes by how the cluster was set up.
func FindConfigPaths(ctx context.Context, c client.Reader) (ConfigPaths, error) {
	var (
		nodes  corev1.NodeList
		states spokev1.NodeStateList
	)
	statesErr := c.List(ctx, &states)
	if meta.IsNoMatchError(statesErr) || apierrors.IsNotFound(statesErr) {
		statesErr = nil
	}
	kubeadm, kubeadmErr := HasSystemConfigMap(ctx, c, "kubeadm-config")
	if err := errors.Join(c.List(ctx, &nodes), statesErr, kubeadmErr); err != nil {
		return ConfigPaths{}, fmt.Errorf("looking for containerd's config_path: %w", err)
	}
	return configPaths(nodes.Items, states.Items, kubeadm), nil
}

// HasSystemConfigMap reports whether kube-system has a ConfigMap, by which a tool is known.
func HasSystemConfigMap(ctx context.Context, c client.Reader, name string) (bool, error) {
	err := c.Get(ctx, client.ObjectKey{Namespace: metav1.NamespaceSystem, Name: name}, &corev1.ConfigMap{})
	return err == nil, client.IgnoreNotFound(err)
}

func configPaths(nodes []corev1.Node, states []spokev1.NodeState, kubeadm bool) (found ConfigPaths) {
	reported := map[string][]spokev1.NodeEntryStatus{}
	for _, state := range states {
		reported[state.Name] = state.Status.Entries
	}
	for _, node := range nodes {
		entries := reported[node.Name]
		switch {
		case slices.ContainsFunc(entries, lacksConfigPath):
			found.Unset = append(found.Unset, node.Name)
		case kubeadm && hasStockContainerd(node) && !slices.ContainsFunc(entries, hasRegistries):
			found.Stock = append(found.Stock, node.Name)
		}
	}
	return found
}

func lacksConfigPath(e spokev1.NodeEntryStatus) bool {
	return e.Reason == reasons.ConfigPathUnset || e.Reason == reasons.ConfigPathIgnored
}

func hasRegistries(e spokev1.NodeEntryStatus) bool {
	return e.Kind == spokev1.RegistryConfigKind && e.State == spokev1.StateReady
}

func hasStockContainerd(node corev1.Node) bool {
	info := node.Status.NodeInfo
	release, ok := strings.CutPrefix(info.ContainerRuntimeVersion, spokev1.RuntimeContainerd+"://")
	if !ok || info.OperatingSystem == string(corev1.Windows) {
		return false
	}
	// kind's own settings make the default of 2.2 usable.
	parsed, err := version.ParseGeneric(release)
	return err != nil || !strings.HasPrefix(node.Spec.ProviderID, "kind://") || parsed.LessThan(version.MajorMinor(2, 2))
}
