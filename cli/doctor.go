package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hubward/hubward/cli/doctor"
	"github.com/hubward/hubward/cli/output"
	"github.com/hubward/hubward/internal/settings"
)

func newDoctor(kube *genericclioptions.ConfigFlags) *cobra.Command {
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
	hub := addHubFlags(cmd, kube)
	format.AddFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		patient := doctor.Patient{Namespace: *kube.Namespace, Gateway: func(ctx context.Context, hub client.Reader, namespace string) (settings.Hub, error) {
			g, err := findGateway(ctx, hub, namespace, "")
			return g.settings(), err
		}}
		if patient.Config, err = kube.ToRESTConfig(); err != nil {
			return err
		}
		if hub.given() {
			known, err := hub.connect(cmd)
			if err != nil {
				return err
			}
			patient.Hub, patient.HubLiveness = known, known.Liveness
			if patient.HubConfig, err = hub.flags().ToRESTConfig(); err != nil {
				return err
			}
		}
		report, err := doctor.Examine(cmd.Context(), patient)
		if err != nil {
			return err
		}
		if err := show(cmd, format, report); err != nil || report.Healthy {
			return err
		}
		cmd.SilenceErrors = true
		return errors.New("a check has failed")
	}
	return cmd
}
