package explain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"

	"github.com/hubward/hubward/cli/command"
	"github.com/hubward/hubward/cli/fleet"
	"github.com/hubward/hubward/internal/kinds"
)

// NewCommand returns `hubward explain`.
func NewCommand(kube *genericclioptions.ConfigFlags) *cobra.Command {
	var name string
	cmd := &cobra.Command{
		Use:   "explain (KIND/NAME | KIND NAME | NAME) --cluster CLUSTER",
		Short: "Say why a cluster has or lacks a policy, and what it gets",
		Long: `Say why a cluster has or lacks a policy, and what it gets after overrides and placeholders.
For a bundle, it also lists the cluster's objects and their health.
Secrets and ConfigMaps are named, and their content is never shown.`,
		Example:           "  hubward explain registrypolicy/docker-mirror --cluster edge-1",
		ValidArgsFunction: command.CompletePolicies(kube),
	}
	// This hides kubectl's flag of the same name.
	cmd.Flags().StringVar(&name, "cluster", "", "The name of the cluster's Spoke.")
	_ = cmd.RegisterFlagCompletionFunc("cluster", command.CompleteSpokes(kube)) // The flag is there.
	command.AddHubNamespace(cmd)
	display := command.AddDisplayFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if name == "" || len(args) == 0 {
			return errors.New("name a policy and a cluster, as in: hubward explain registrypolicy/docker-mirror --cluster edge-1")
		}
		var key kinds.Key
		return display.Run(cmd, kube, func(ctx context.Context, hub fleet.Hub) (command.View, error) {
			if named, ok := kinds.ParseKey(strings.Join(args, "/")); ok {
				hub.Own = cmp.Or(named.Namespace, hub.Own)
			}
			cluster, err := fleet.ReadCluster(ctx, hub, name)
			if err == nil && key.Name == "" {
				key, err = findPolicy(kube, cluster.Model, args)
			}
			if err != nil {
				return nil, err
			}
			display.Warn(cmd, cluster.Model)
			return explain(ctx, cluster, key)
		})
	}
	return cmd
}

// findPolicy is command.PolicyKey, but also takes a bare name that only one policy has.
func findPolicy(kube *genericclioptions.ConfigFlags, model *fleet.Model, args []string) (key kinds.Key, _ error) {
	if len(args) > 1 || strings.Contains(args[0], "/") {
		return command.PolicyKey(kube, args)
	}
	var found []string
	for _, policy := range model.Policies {
		if namespace := policy.GetNamespace(); policy.GetName() == args[0] && (*kube.Namespace == "" || namespace == "" || namespace == *kube.Namespace) {
			key = kinds.OfPolicy(policy).Key(policy)
			found = append(found, fleet.PolicyName(key))
		}
	}
	switch len(found) {
	case 0:
		return key, fmt.Errorf("the hub has no policy named %q; hubward status lists those that it has", args[0])
	case 1:
		return key, nil
	default:
		return key, fmt.Errorf("several policies have that name; choose one of %s", strings.Join(found, ", "))
	}
}
