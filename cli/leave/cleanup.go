package leave

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"

	"github.com/hubward/hubward/cli/command"
	"github.com/hubward/hubward/internal/cleanup"
	"github.com/hubward/hubward/internal/hook"
	"github.com/hubward/hubward/internal/kube"
	"github.com/hubward/hubward/internal/names"
)

// NewCleanupCommand returns `hubward cleanup`.
func NewCleanupCommand(kubeFlags *genericclioptions.ConfigFlags) *cobra.Command {
	charts := map[string]struct {
		name, namespace string
		task            hook.Task
	}{
		"hub":   {names.Hub, names.HubNamespace, cleanup.Hub},
		"spoke": {names.Spoke, names.SpokeNamespace, cleanup.Spoke},
	}
	return &cobra.Command{
		Use:   "cleanup (hub | spoke)",
		Short: "Remove the finalizers that an uninstalled chart has left",
		Long: `Remove the finalizers that an uninstalled chart has left, so that its objects, their namespaces and its CRDs can be deleted.
Namespaces that a spoke has lent stay. If there is none, the admission policies that confine them are removed.

A chart's own hook does the same after helm uninstall. This is for one that was removed without hooks,
or whose namespace was deleted.`,
		Example:   "  hubward cleanup spoke --context edge-1",
		ValidArgs: []string{"hub", "spoke"},
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) != 1 || charts[args[0]].task == nil {
				return errors.New("name the chart that was uninstalled: hubward cleanup hub, or hubward cleanup spoke")
			}
			cluster, err := command.ConnectToCluster(kubeFlags)
			if err != nil {
				return err
			}
			chart := charts[args[0]]
			outcome, err := chart.task(cmd.Context(), hook.Env{Client: cluster, Namespace: cmp.Or(*kubeFlags.Namespace, chart.namespace)})
			if errors.Is(err, hook.ErrInstalled) {
				return fmt.Errorf("%w; uninstall it first, or choose another cluster with --context", err)
			} else if err != nil {
				return err
			}
			fmt.Fprintln(cmd.OutOrStdout(), outcome)
			bound, err := kube.ChartNamespace(cmd.Context(), cluster, chart.name)
			if bound != "" {
				fmt.Fprintf(cmd.ErrOrStderr(), "The chart's ClusterRoleBinding remains, and gives its rights to whoever makes its ServiceAccount in %s again.\n"+
					"Unless you install it again, run against this cluster: kubectl delete clusterrolebinding,clusterrole %s\n", bound, chart.name)
			}
			return err
		},
	}
}
