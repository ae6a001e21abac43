package command

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/cli/fleet"
	"github.com/hubward/hubward/cli/liveness"
)

// NewConfigFlags returns kubectl's flags. The API server paces its clients, so
// they do not pace themselves.
func NewConfigFlags() *genericclioptions.ConfigFlags {
	return genericclioptions.NewConfigFlags(true).WithWrapConfigFn(func(config *rest.Config) *rest.Config {
		config.QPS = -1
		return config
	})
}

// Connect returns a client for the hub that the flags point at.
func Connect(kube *genericclioptions.ConfigFlags) (client.WithWatch, error) {
	config, err := kube.ToRESTConfig()
	if err != nil {
		return nil, err
	}
	scheme := runtime.NewScheme()
	types := runtime.NewSchemeBuilder(corev1.AddToScheme, appsv1.AddToScheme, hubv1.AddToScheme)
	if err := types.AddToScheme(scheme); err != nil {
		return nil, err
	}
	hub, err := client.NewWithWatch(config, client.Options{Scheme: scheme})
	if err != nil {
		return nil, err
	}
	if _, err := hub.IsObjectNamespaced(&hubv1.Spoke{}); meta.IsNoMatchError(err) {
		return nil, fmt.Errorf("the cluster at %s is not a hub; choose one with --context or --kubeconfig, or install the hub chart", config.Host)
	} else if err != nil {
		return nil, fmt.Errorf("reaching the hub at %s; choose another with --context or --kubeconfig: %w", config.Host, err)
	}
	return hub, nil
}

// newChecker returns the check of whether the hub runs that the flags point at.
func newChecker(cmd *cobra.Command, kube *genericclioptions.ConfigFlags) (*liveness.Checker, error) {
	config, err := kube.ToRESTConfig()
	if err != nil {
		return nil, err
	}
	var namespace string
	if flag := cmd.Flag(HubNamespaceFlag); flag != nil && flag.Changed {
		namespace = flag.Value.String()
	}
	return liveness.NewChecker(config, namespace)
}

// ConnectToFleet is Connect, for a command that shows the hub's statuses or waits
// for them to change.
func ConnectToFleet(cmd *cobra.Command, kube *genericclioptions.ConfigFlags) (fleet.Hub, error) {
	hub, err := Connect(kube)
	if err != nil {
		return fleet.Hub{}, err
	}
	checker, err := newChecker(cmd, kube)
	return fleet.Hub{WithWatch: hub, Liveness: checker}, err
}

// HubFlags name the hub, for a command whose --context is a spoke.
type HubFlags struct {
	kube                *genericclioptions.ConfigFlags
	context, kubeconfig string
}

// AddHubFlags adds --hub-context and --hub-kubeconfig to a command.
func AddHubFlags(cmd *cobra.Command, kube *genericclioptions.ConfigFlags) *HubFlags {
	h := &HubFlags{kube: kube}
	cmd.Flags().StringVar(&h.context, "hub-context", "", "The hub's context in the kubeconfig.")
	cmd.Flags().StringVar(&h.kubeconfig, "hub-kubeconfig", "", "The hub's kubeconfig, if it has one of its own.")
	_ = cmd.RegisterFlagCompletionFunc("hub-context", CompleteContexts(h.ConfigFlags)) // The flag is there.
	return h
}

// Given reports whether the user has named a hub.
func (h *HubFlags) Given() bool { return h.context != "" || h.kubeconfig != "" }

// ConfigFlags returns kubectl's flags for the hub. It takes over nothing that says
// who the user is: a spoke's token must not go to the hub.
func (h *HubFlags) ConfigFlags() *genericclioptions.ConfigFlags {
	hub := NewConfigFlags()
	hub.KubeConfig, hub.Context = new(cmp.Or(h.kubeconfig, *h.kube.KubeConfig)), &h.context
	hub.CacheDir, hub.Timeout = h.kube.CacheDir, h.kube.Timeout
	return hub
}

// Connect is ConnectToFleet, for the hub that these flags name.
func (h *HubFlags) Connect(cmd *cobra.Command) (fleet.Hub, error) {
	hub, err := ConnectToFleet(cmd, h.ConfigFlags())
	return hub, ReplaceFlag(err, "--context or --kubeconfig", "--hub-context or --hub-kubeconfig")
}

// ReplaceFlag returns an error whose advice names the flag that this command has.
func ReplaceFlag(err error, usual, here string) error {
	if err == nil {
		return nil
	}
	return errors.New(strings.Replace(err.Error(), usual, here, 1))
}
