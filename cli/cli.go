// Package cli is the root of the hubward command. Each family of commands has a
// package under it, and what they share is in the package command.
package cli

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/hubward/hubward/cli/bundle"
	"github.com/hubward/hubward/cli/command"
	"github.com/hubward/hubward/cli/contracts"
	"github.com/hubward/hubward/cli/diff"
	"github.com/hubward/hubward/cli/doctor"
	"github.com/hubward/hubward/cli/drain"
	"github.com/hubward/hubward/cli/explain"
	"github.com/hubward/hubward/cli/get"
	"github.com/hubward/hubward/cli/importer"
	"github.com/hubward/hubward/cli/join"
	"github.com/hubward/hubward/cli/kubeconfig"
	"github.com/hubward/hubward/cli/leave"
	"github.com/hubward/hubward/cli/nodes"
	"github.com/hubward/hubward/cli/prune"
	"github.com/hubward/hubward/cli/recommendations"
	"github.com/hubward/hubward/cli/rollout"
	"github.com/hubward/hubward/cli/status"
	"github.com/hubward/hubward/cli/undelete"
	"github.com/hubward/hubward/internal/names"
)

// The names under which kubectl runs a plugin, and asks it for completions.
const (
	pluginName    = "kubectl-hubward"
	completerName = "kubectl_complete-hubward"
)

// New returns the root command for a command line, which begins with the name
// that the program was run under.
func New(line ...string) *cobra.Command {
	log.SetLogger(logr.Discard())
	kube := command.NewConfigFlags()
	root := &cobra.Command{
		Use:          "hubward",
		Short:        "Run a fleet of Kubernetes clusters from one hub",
		Version:      names.Version(),
		SilenceUsage: true,
	}
	root.SetErr(command.Stderr(root, os.Stderr))
	kube.AddFlags(root.PersistentFlags())
	// These fail only for a flag that is missing.
	_ = root.RegisterFlagCompletionFunc("context", command.CompleteContexts(func() *genericclioptions.ConfigFlags { return kube }))
	_ = root.RegisterFlagCompletionFunc("namespace", command.CompleteObjects(kube, corev1.SchemeGroupVersion.WithKind("Namespace")))

	group(root, "Clusters",
		join.NewCommand(kube), join.NewTokenCommand(kube), join.NewRevokeCommand(kube), kubeconfig.NewCommand(kube),
		drain.NewCordonCommand(kube), drain.NewUncordonCommand(kube), drain.NewCommand(kube),
		leave.NewCommand(kube), leave.NewCleanupCommand(kube))
	group(root, "Looking",
		status.NewCommand(kube), status.NewDescribeCommand(kube), explain.NewCommand(kube), get.NewCommand(kube), nodes.NewCommand(kube),
		doctor.NewCommand(kube), recommendations.NewCommand(kube), contracts.NewCommand(kube), status.NewUICommand(kube))
	group(root, "Policies",
		bundle.NewCommand(kube), diff.NewCommand(kube), rollout.NewCommand(kube), undelete.NewCommand(kube), prune.NewCommand(kube), importer.NewCommand())
	root.AddCommand(newVersion())
	command.ShowOwnFlagsFirst(root)

	program, args := strings.TrimSuffix(filepath.Base(line[0]), ".exe"), line[1:]
	if program == completerName {
		args = slices.Concat([]string{cobra.ShellCompRequestCmd}, args)
	}
	if program == pluginName || program == completerName {
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl hubward"}
		root.CompletionOptions.DisableDefaultCmd = true // kubectl's own script serves its plugins.
		command.SpellHelp(root)
	}
	command.FinishCompletion(root, args)
	root.SetArgs(args)
	return root
}

// group adds commands under a heading of the help.
func group(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
	for _, cmd := range commands {
		cmd.GroupID = title
	}
	root.AddCommand(commands...)
}
