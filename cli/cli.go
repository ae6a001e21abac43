// Package cli is the hubward command.
package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/hubward/hubward/internal/names"
)

// New returns the root command for a command line, which begins with the name
// that the program was run under.
func New(line ...string) *cobra.Command {
	log.SetLogger(logr.Discard())
	kube := newConfigFlags()
	root := &cobra.Command{
		Use:          "hubward",
		Short:        "Run a fleet of Kubernetes clusters from one hub",
		Version:      names.Version(),
		SilenceUsage: true,
	}
	root.SetErr(notes{root, os.Stderr})
	kube.AddFlags(root.PersistentFlags())
	// These fail only for a flag that is missing.
	_ = root.RegisterFlagCompletionFunc("context", completeContexts(func() *genericclioptions.ConfigFlags { return kube }))
	_ = root.RegisterFlagCompletionFunc("namespace", completeObjects(kube, corev1.SchemeGroupVersion.WithKind("Namespace")))

	token := newParent("token", "Let clusters join that you cannot reach yourself")
	token.AddCommand(newTokenCreate(kube))
	revoke := newRevoke(kube)
	revoke.ValidArgsFunction = completeSpokes(kube)
	group(root, "Clusters", newJoin(kube), token, revoke, newLeave(kube), newCleanup(kube))
	group(root, "Looking", newStatus(kube), newDescribe(kube), newExplain(kube), newDoctor(kube), newRecommendations(kube), newUI(kube))
	group(root, "Policies", newDiff(kube), newRollout(kube), newPrune(kube), newImport())
	root.AddCommand(newVersion())

	program, args := strings.TrimSuffix(filepath.Base(line[0]), ".exe"), line[1:]
	if program == completerName {
		args = slices.Concat([]string{cobra.ShellCompRequestCmd}, args)
	}
	if program == pluginName || program == completerName {
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl hubward"}
		root.CompletionOptions.DisableDefaultCmd = true // kubectl's own script serves its plugins.
		spellHelp(root)
	}
	finishCompletion(root, args)
	root.SetArgs(args)
	return root
}

// newParent returns a command that only holds others.
func newParent(name, short string) *cobra.Command {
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

// group adds commands under a heading of the help.
func group(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
	for _, cmd := range commands {
		cmd.GroupID = title
	}
	root.AddCommand(commands...)
}
