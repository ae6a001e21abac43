package doctor

import (
	"errors"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"

	"github.com/hubward/hubward/cli/command"
	"github.com/hubward/hubward/cli/output"
)

// NewCommand returns `hubward doctor`.
func NewCommand(kube *genericclioptions.ConfigFlags) *cobra.Command {
	var format output.Format
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check a hub or a spoke, and give the fix for each failure",
		Long: `Check the CRDs, rights, controller, certificates, gateway and clocks of a hub or a spoke. Nothing is changed.
The gateway is dialled from this machine. The exit code is 1 if a check has failed.`,
		Example:           "  hubward doctor --context hub\n  hubward doctor --context edge-1 --hub-context hub",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	hub := command.AddHubFlags(cmd, kube)
	format.AddFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		target := target{Namespace: *kube.Namespace}
		if target.Config, err = kube.ToRESTConfig(); err != nil {
			return err
		}
		if hub.Given() {
			known, err := hub.Connect(cmd)
			if err != nil {
				return err
			}
			target.Hub = &known
			if target.HubConfig, err = hub.ConfigFlags().ToRESTConfig(); err != nil {
				return err
			}
		}
		report, err := checkCluster(cmd.Context(), target)
		if err != nil {
			return err
		}
		if err := command.Show(cmd, format, report); err != nil || report.Healthy {
			return err
		}
		cmd.SilenceErrors = true
		return errors.New("a check has failed")
	}
	return cmd
}
