package cli

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/hubward/hubward/cli/output"
	"github.com/hubward/hubward/cli/release"
	"github.com/hubward/hubward/internal/names"
)

// build is what `hubward version` prints.
type build struct {
	Version   string `json:"version"`
	Chart     string `json:"chart"`
	GoVersion string `json:"goVersion"`
	Platform  string `json:"platform"`
}

func newVersion() *cobra.Command {
	var format output.Format
	cmd := &cobra.Command{
		Use:   "version",
		Short: "Print the version of this program, and of the chart in it",
		Long:  "Print the version of this program, and of the chart in it. No cluster is asked: hubward doctor shows a cluster's.",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			chart, err := release.SpokeChart("")
			if err != nil {
				return err
			}
			b := build{names.Version(), chart.Metadata.Version, runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH}
			if format.ForMachines() {
				return output.Encode(cmd.OutOrStdout(), format, b)
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "hubward %s (chart %s, %s, %s)\n", b.Version, b.Chart, b.GoVersion, b.Platform)
			return err
		},
	}
	format.AddFlag(cmd)
	return cmd
}
