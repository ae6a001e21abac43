// Package status holds the commands that show a fleet's state: status for all clusters,
// describe for one, and ui in a browser.
package status

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"

	"github.com/hubward/hubward/cli/command"
	"github.com/hubward/hubward/cli/fleet"
	"github.com/hubward/hubward/cli/output"
)

// NewCommand returns `hubward status`.
func NewCommand(kube *genericclioptions.ConfigFlags) *cobra.Command {
	var (
		selector command.ClusterSelector
		problems bool
	)
	cmd := &cobra.Command{
		Use:               "status",
		Short:             "Show the fleet's spokes, policies, offers, contracts and problems",
		Example:           "  hubward status --watch\n  hubward status --problems -l region=eu\n  hubward status -o wide",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	command.AddHubNamespace(cmd)
	cmd.Flags().VarP(&selector, "selector", "l", command.ClusterSelectorUsage)
	cmd.Flags().Var(&selector, "clusters", "The same as --selector.")
	cmd.Flags().BoolVar(&problems, "problems", false, "Show only the problems.")
	display := command.AddDisplayFlags(cmd, output.Wide)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return display.Run(cmd, kube, func(ctx context.Context, hub fleet.Hub) (command.View, error) {
			model, err := fleet.Read(ctx, hub)
			if err != nil {
				return nil, err
			}
			display.Warn(cmd, model)
			o := newOverview(model)
			if selector.Given() {
				if o.narrow(model, &selector); len(o.Spokes) == 0 {
					return nil, fmt.Errorf("no cluster has the labels %s; hubward status lists their labels", &selector)
				}
			}
			if problems {
				return onlyProblems{o.Hub, o.Problems}, nil
			}
			return o, nil
		})
	}
	return cmd
}
