package command

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	certmanagerv1 "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	"github.com/spf13/cobra"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/cli/fleet"
	"github.com/hubward/hubward/cli/liveness"
	"github.com/hubward/hubward/internal/names"
)

// NewConfigFlags returns kubectl's flags. Client-side rate limiting is off, because the
// API server has its own.
func NewConfigFlags() *genericclioptions.ConfigFlags {
	return genericclioptions.NewConfigFlags(true).WithWrapConfigFn(func(config *rest.Config) *rest.Config {
		config.QPS = -1
		return config
	})
}

// NewClient returns a client that knows every kind that a command reads or writes.
func NewClient(config *rest.Config) (client.WithWatch, error) {
	scheme := runtime.NewScheme()
	types := runtime.NewSchemeBuilder(clientgoscheme.AddToScheme, apiextensionsv1.AddToScheme, certmanagerv1.AddToScheme, hubv1.AddToScheme, spokev1.AddToScheme)
	if err := types.AddToScheme(scheme); err != nil {
		return nil, err
	}
	return client.NewWithWatch(config, client.Options{Scheme: scheme})
}

// ConnectToCluster returns a client for the cluster that the flags point at, whichever
// charts it has.
func ConnectToCluster(kube *genericclioptions.ConfigFlags) (client.WithWatch, error) {
	config, err := kube.ToRESTConfig()
	if err != nil {
		return nil, err
	}
	return NewClient(config)
}

// ConnectToHub returns a client for the cluster that the flags point at, which must be a hub.
func ConnectToHub(cmd *cobra.Command, kube *genericclioptions.ConfigFlags) (hub fleet.Hub, _ error) {
	config, err := kube.ToRESTConfig()
	if err != nil {
		return hub, err
	}
	hub.Config = config
	if hub.WithWatch, err = NewClient(config); err != nil {
		return hub, err
	}
	if _, err := hub.IsObjectNamespaced(&hubv1.Spoke{}); meta.IsNoMatchError(err) {
		return hub, fmt.Errorf("the cluster at %s is not a hub; choose one with --context or --kubeconfig, or install the hub chart", config.Host)
	} else if err != nil {
		return hub, fmt.Errorf("reaching the hub at %s; choose another with --context or --kubeconfig: %w", config.Host, err)
	}
	var named string
	if flag := cmd.Flag(HubNamespaceFlag); flag != nil && flag.Changed {
		named = flag.Value.String()
	}
	hub.Namespace = cmp.Or(named, names.HubNamespace)
	if hub.Own, _, err = kube.ToRawKubeConfigLoader().Namespace(); err != nil {
		return hub, err
	}
	if hub.Liveness, err = liveness.NewChecker(config, named); err == nil {
		hub.Liveness.Own = hub.Own
	}
	return hub, err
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

// Connect is ConnectToHub, for the hub that these flags name.
func (h *HubFlags) Connect(cmd *cobra.Command) (fleet.Hub, error) {
	hub, err := ConnectToHub(cmd, h.ConfigFlags())
	return hub, ReplaceFlag(err, "--context or --kubeconfig", "--hub-context or --hub-kubeconfig")
}

// ReplaceFlag rewrites an error that advises a flag which has another name in this
// command.
func ReplaceFlag(err error, usual, here string) error {
	if err == nil {
		return nil
	}
	return errors.New(strings.Replace(err.Error(), usual, here, 1))
}
