package nodes

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/rest"

	"github.com/hubward/hubward/cli/command"
	"github.com/hubward/hubward/cli/output"
	"github.com/hubward/hubward/cli/remote"
)

// NewCommand returns `hubward nodes`.
func NewCommand(kube *genericclioptions.ConfigFlags) *cobra.Command {
	var (
		format   output.Format
		selector string
		sysctls  []string
	)
	cmd := &cobra.Command{
		Use:   "nodes",
		Short: "List the fleet's nodes, with their runtime, profile, state and sysctls",
		Long: `List the fleet's nodes, with their runtime, profile, state and sysctls.
The requests go through the hub, so both charts need access.enabled=true.

A sysctl's value is what the node's agent has read back from the kernel. The agent reads only what a
Tuning sets, so the nodes on which the value is unknown are listed too, with the cause.

` + remote.ExitCodes,
		Example:           "  hubward nodes --clusters region=eu\n  hubward nodes --sysctl vm.swappiness=5",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	chosen := remote.AddFlags(cmd, kube)
	cmd.Flags().StringVarP(&selector, "selector", "l", "", "Only nodes with these labels.")
	cmd.Flags().StringArrayVar(&sysctls, "sysctl", nil, "KEY adds a column with its value. KEY=VALUE and KEY!=VALUE also select nodes. It may be repeated.")
	format.AddFlag(cmd, output.Wide)

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		wanted, err := labels.Parse(selector)
		if err != nil {
			return fmt.Errorf("--selector: %w", err)
		}
		questions := make([]question, len(sysctls))
		for i, text := range sysctls {
			if questions[i], err = parseQuestion(text); err != nil {
				return err
			}
		}
		clusters, _, err := chosen.Connect(cmd)
		if err != nil {
			return err
		}
		answers, failures := remote.Ask(cmd.Context(), clusters, Question(wanted))
		if len(answers) > 0 || format.ForMachines() {
			if err := command.Show(cmd, format, newListing(answers, failures, questions)); err != nil {
				return err
			}
		}
		return failures.Report(cmd.ErrOrStderr(), len(clusters.Names))
	}
	return cmd
}

// Question asks a cluster for the nodes that a selector matches.
func Question(selector labels.Selector) remote.Question[[]Node] {
	return func(ctx context.Context, _ string, config *rest.Config) ([]Node, error) {
		c, err := command.NewClient(config)
		if err != nil {
			return nil, err
		}
		return Read(ctx, c, selector)
	}
}
