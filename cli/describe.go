package cli

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"

	"github.com/hubward/hubward/cli/fleet"
)

func newDescribe(kube *genericclioptions.ConfigFlags) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "describe (spoke NAME | spoke/NAME)",
		Short:   "Show one cluster: its connection, versions, policies and all that fails on it",
		Example: "  hubward describe spoke edge-1",
		ValidArgsFunction: func(cmd *cobra.Command, args []string, begun string) ([]string, cobra.ShellCompDirective) {
			if len(args) == 0 {
				return offer([]string{"spoke"}, begun)
			}
			return first(completeSpokes(kube))(cmd, args[1:], begun)
		},
	}
	addHubNamespace(cmd)
	display := addDisplayFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		kind, name, _ := strings.Cut(strings.Join(args, "/"), "/")
		if kind = strings.ToLower(kind); (kind != "spoke" && kind != "spokes" && kind != "spk") || name == "" || strings.Contains(name, "/") {
			return errors.New("name one spoke, as in: hubward describe spoke edge-1; for a policy, see hubward explain")
		}
		hub, err := connectToFleet(cmd, kube)
		if err != nil {
			return err
		}
		return display.run(cmd, hub, func(ctx context.Context) (view, error) {
			cluster, err := fleet.ReadCluster(ctx, hub, cmd.Flag(hubNamespaceFlag).Value.String(), name)
			if err != nil {
				return nil, err
			}
			display.warn(cmd, cluster.Snapshot)
			return cluster.Describe(ctx)
		})
	}
	return cmd
}
