// Package status holds the commands that show a fleet's state: status for all clusters,
// describe for one, and ui in a browser.
package status

import (
	"context"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"

	"github.com/hubward/hubward/cli/command"
	"github.com/hubward/hubward/cli/fleet"
	"github.com/hubward/hubward/cli/output"
)

// NewCommand returns `hubward status`.
func NewCommand(kube *genericclioptions.ConfigFlags) *cobra.Command {
	cmd := &cobra.Command{
		Use:               "status",
		Short:             "Show the fleet's spokes, policies, offers, contracts and problems",
		Example:           "  hubward status --watch\n  hubward status -o wide",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	command.AddHubNamespace(cmd)
	display := command.AddDisplayFlags(cmd, output.Wide)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return display.Run(cmd, kube, func(ctx context.Context, hub fleet.Hub) (command.View, error) {
			model, err := fleet.Read(ctx, hub)
			if err != nil {
				return nil, err
			}
			display.Warn(cmd, model)
			return newOverview(model), nil
		})
	}
	return cmd
}
