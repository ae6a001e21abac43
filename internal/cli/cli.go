// Package cli is the hubward command.
package cli

import (
	"fmt"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/version"
)

// New returns the root command.
func New() *cobra.Command {
	log.SetLogger(logr.Discard())
	kube := genericclioptions.NewConfigFlags(true)
	root := &cobra.Command{
		Use:          "hubward",
		Short:        "Run a fleet of Kubernetes clusters from one hub",
		Version:      version.String(),
		SilenceUsage: true,
	}
	kube.AddFlags(root.PersistentFlags())

	token := &cobra.Command{Use: "token", Short: "Let clusters join"}
	token.AddCommand(newTokenCreate(kube))
	root.AddCommand(token, newStatus(kube), newRollout(kube), newDiff(kube), newPrune(kube), newRecommendations(kube))
	return root
}

// connect returns a client for the hub that the flags point at.
func connect(kube *genericclioptions.ConfigFlags) (client.WithWatch, error) {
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
