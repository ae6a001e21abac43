// Package command is what hubward's commands are built from: their shared flags and
// arguments, the connection to the hub, shell completion, standard input, exit codes,
// and showing a result once or after each change.
package command

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hubward/hubward/internal/names"
)

// NewParent returns a command that only holds others.
func NewParent(name, short string) *cobra.Command {
	return &cobra.Command{Use: name, Short: short, DisableFlagsInUseLine: true, ValidArgsFunction: cobra.NoFileCompletions, RunE: runParent}
}

// runParent fails for a mistyped subcommand, which cobra would answer with the
// help and the exit code 0.
func runParent(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return cmd.Help()
	}
	var known []string
	for _, sub := range cmd.Commands() {
		known = append(known, sub.Name())
	}
	return fmt.Errorf("unknown command %q for %q; use one of %s", args[0], cmd.CommandPath(), strings.Join(known, ", "))
}

// The name and the help of the flag that says where the hub chart is.
const (
	HubNamespaceFlag  = "hub-namespace"
	HubNamespaceUsage = "The namespace that the hub chart is installed in."
)

// AddHubNamespace adds --hub-namespace, for the commands whose --namespace is a policy's.
func AddHubNamespace(cmd *cobra.Command) {
	cmd.PersistentFlags().String(HubNamespaceFlag, names.HubNamespace, HubNamespaceUsage)
}
