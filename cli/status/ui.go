package status

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"

	"github.com/hubward/hubward/cli/command"
	"github.com/hubward/hubward/cli/dashboard"
)

// NewUICommand returns `hubward ui`.
func NewUICommand(kube *genericclioptions.ConfigFlags) *cobra.Command {
	var port uint16
	cmd := &cobra.Command{
		Use:   "ui",
		Short: "Serve a live, read-only dashboard on this machine",
		Long: `Serve a live, read-only dashboard on this machine, until interrupted.

It reads the hub as you, and listens on 127.0.0.1. The address that it prints holds
a secret, which keeps the machine's other users out.`,
		Example: "  hubward ui --context hub",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			hub, err := command.ConnectToHub(cmd, kube)
			if err != nil {
				return err
			}
			config, _ := kube.ToRawKubeConfigLoader().RawConfig() // A pod has none.
			d, err := dashboard.Listen(cmd.Context(), hub, dashboard.Kubeconfig{
				Path: *kube.KubeConfig, Context: cmp.Or(*kube.Context, config.CurrentContext), Contexts: slices.Sorted(maps.Keys(config.Contexts)),
			}, port)
			if err != nil {
				return err
			}
			fmt.Fprintln(cmd.ErrOrStderr(), "Open this address in a browser. Ctrl-C stops the dashboard.")
			fmt.Fprintln(cmd.OutOrStdout(), d.URL())
			return d.Serve(cmd.Context())
		},
	}
	command.AddHubNamespace(cmd)
	cmd.Flags().Uint16Var(&port, "port", 0, "The port on 127.0.0.1. Zero takes any that is free.")
	return cmd
}
