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
			switch len(args) {
			case 0:
				return command.CompleteWords([]string{"spoke"}, begun)
			case 1:
				return command.CompleteSpokes(kube)(cmd, nil, begun)
			default:
				return command.CompleteWords(nil, begun)
			}
		},
	}
	command.AddHubNamespace(cmd)
	display := command.AddDisplayFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		kind, name, _ := strings.Cut(strings.Join(args, "/"), "/")
		if kind = strings.ToLower(kind); (kind != "spoke" && kind != "spokes" && kind != "spk") || name == "" || strings.Contains(name, "/") {
			return errors.New("name one spoke, as in: hubward describe spoke edge-1; for a policy, see hubward explain")
		}
		return display.Run(cmd, kube, func(ctx context.Context, hub fleet.Hub) (command.View, error) {
			cluster, err := fleet.ReadCluster(ctx, hub, name)
			if err != nil {
				return nil, err
			}
			display.Warn(cmd, cluster.Model)
			return describe(ctx, cluster)
		})
	}
	return cmd
}
