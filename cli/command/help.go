package command

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// usualFlags are those of kubectl that every command's help repeats.
var usualFlags = []string{"context", "kubeconfig", "namespace"}

// ShowOwnFlagsFirst changes the help of root and all under it. Cobra would list the flags that a
// command has from its parent, such as --rule, among the twenty of kubectl.
func ShowOwnFlagsFirst(root *cobra.Command) {
	cobra.AddTemplateFunc("ownFlags", func(cmd *cobra.Command) *pflag.FlagSet {
		return flagsOf(cmd, func(flag *pflag.Flag) bool { return !isKubectls(cmd, flag) })
	})
	cobra.AddTemplateFunc("usualFlags", func(cmd *cobra.Command) *pflag.FlagSet {
		return flagsOf(cmd, func(flag *pflag.Flag) bool { return isKubectls(cmd, flag) && slices.Contains(usualFlags, flag.Name) })
	})
	root.SetUsageTemplate(strings.NewReplacer(
		"{{.LocalFlags.FlagUsages ", "{{(ownFlags .).FlagUsages ",
		"Global Flags:", `Flags of kubectl ("{{.Root.DisplayName}} --help" lists all):`,
		"{{.InheritedFlags.FlagUsages ", "{{(usualFlags .).FlagUsages ",
	).Replace(root.UsageTemplate()))
}

func isKubectls(cmd *cobra.Command, flag *pflag.Flag) bool {
	return cmd.HasParent() && cmd.Root().PersistentFlags().Lookup(flag.Name) == flag
}

func flagsOf(cmd *cobra.Command, wanted func(*pflag.Flag) bool) *pflag.FlagSet {
	found := pflag.NewFlagSet(cmd.Name(), pflag.ContinueOnError)
	for _, flags := range []*pflag.FlagSet{cmd.LocalFlags(), cmd.InheritedFlags()} {
		flags.VisitAll(func(flag *pflag.Flag) {
			if wanted(flag) {
				found.AddFlag(flag)
			}
		})
	}
	return found
}
