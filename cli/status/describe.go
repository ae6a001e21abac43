package status

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"

	"github.com/hubward/hubward/cli/command"
	"github.com/hubward/hubward/cli/fleet"
)

// NewDescribeCommand returns `hubward describe`.
func NewDescribeCommand(kube *genericclioptions.ConfigFlags) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "describe (spoke NAME | spoke/NAME)",
		Short:   "Show one cluster: its connection, versions, policies and all that fails on it",
		Example: "  hubward describe spoke edge-1",
		ValidArgsFunction: func(cmd *cobra.Command, args []string, begun string) ([]string, cobra.ShellCompDirective) {
			if len(args) == 0 {
				return command.CompleteWords([]string{"spoke"}, begun)
			}
			return first(command.CompleteSpokes(kube))(cmd, args[1:], begun)
		},
	}
	command.AddHubNamespace(cmd)
	display := command.AddDisplayFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		kind, name, _ := strings.Cut(strings.Join(args, "/"), "/")
		if kind = strings.ToLower(kind); (kind != "spoke" && kind != "spokes" && kind != "spk") || name == "" || strings.Contains(name, "/") {
			return errors.New("name one spoke, as in: hubward describe spoke edge-1; for a policy, see hubward explain")
		}
		hub, err := command.ConnectToFleet(cmd, kube)
		if err != nil {
			return err
		}
		return display.Run(cmd, hub, func(ctx context.Context) (command.View, error) {
			cluster, err := fleet.ReadCluster(ctx, hub, command.HubNamespace(cmd), name)
			if err != nil {
				return nil, err
			}
			display.Warn(cmd, cluster.Snapshot)
			return cluster.Describe(ctx)
		})
	}
	return cmd
}

// first completes only a command's first argument.
func first(complete cobra.CompletionFunc) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, begun string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return command.CompleteWords(nil, begun)
		}
		return complete(cmd, args, begun)
	}
}
