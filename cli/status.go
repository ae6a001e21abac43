package cli

import (
	"context"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"

	"github.com/hubward/hubward/cli/fleet"
	"github.com/hubward/hubward/cli/output"
)

func newStatus(kube *genericclioptions.ConfigFlags) *cobra.Command {
	cmd := &cobra.Command{
		Use:               "status",
		Short:             "Show the fleet's spokes, policies, offers, contracts and problems",
		Example:           "  hubward status --watch\n  hubward status -o wide",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	addHubNamespace(cmd)
	display := addDisplayFlags(cmd, output.Wide)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		hub, err := connectToFleet(cmd, kube)
		if err != nil {
			return err
		}
		return display.run(cmd, hub, func(ctx context.Context) (view, error) {
			snapshot, err := fleet.Read(ctx, hub)
			if err != nil {
				return nil, err
			}
			display.warn(cmd, snapshot)
			return snapshot.Overview(), nil
		})
	}
	return cmd
}
