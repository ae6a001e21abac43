// Package drain holds the commands that keep picks off a cluster: cordon, uncordon and drain.
package drain

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/cli/command"
	"github.com/hubward/hubward/cli/fleet"
)

// NewCordonCommand returns `hubward cordon`.
func NewCordonCommand(kube *genericclioptions.ConfigFlags) *cobra.Command {
	return markCommand(kube, "cordon", "Keep policies from newly picking a cluster", "cordoned", func(spec *hubv1.SpokeSpec) { spec.Unschedulable = true })
}

// NewUncordonCommand returns `hubward uncordon`.
func NewUncordonCommand(kube *genericclioptions.ConfigFlags) *cobra.Command {
	cmd := markCommand(kube, "uncordon", "Let policies pick a cluster again", "uncordoned", func(spec *hubv1.SpokeSpec) { spec.Unschedulable, spec.Drain = false, false })
	cmd.Long = cmd.Short + ".\n\nIt also ends a drain. Nothing moves back, and a move that has begun goes on."
	return cmd
}

func markCommand(kube *genericclioptions.ConfigFlags, verb, short, done string, change func(*hubv1.SpokeSpec)) *cobra.Command {
	return spokeCommand(kube, verb, short, func(cmd *cobra.Command, hub fleet.Hub, name string, dryRun bool) error {
		_, err := mark(cmd.Context(), hub, name, dryRun, change)
		if err != nil {
			return err
		}
		_, err = fmt.Fprintln(cmd.OutOrStdout(), "spoke/"+name, done+dryRunSuffix(dryRun))
		return err
	})
}

// spokeCommand returns a command that takes the name of one Spoke, and --dry-run.
func spokeCommand(kube *genericclioptions.ConfigFlags, verb, short string, run func(cmd *cobra.Command, hub fleet.Hub, name string, dryRun bool) error) *cobra.Command {
	var dryRun bool
	cmd := &cobra.Command{
		Use: verb + " CLUSTER", Short: short, Example: "  hubward " + verb + " edge-1", ValidArgsFunction: command.CompleteSpokes(kube),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("name one cluster, as in: hubward " + verb + " edge-1")
			}
			hub, err := command.ConnectToHub(cmd, kube)
			if err != nil {
				return err
			}
			return run(cmd, hub, strings.TrimPrefix(args[0], "spoke/"), dryRun)
		},
	}
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "Say what would happen, and change nothing.")
	return cmd
}

// mark changes a Spoke's spec, and returns the Spoke as it then is.
func mark(ctx context.Context, hub fleet.Hub, name string, dryRun bool, change func(*hubv1.SpokeSpec)) (*hubv1.Spoke, error) {
	spoke := &hubv1.Spoke{}
	if err := hub.Get(ctx, client.ObjectKey{Name: name}, spoke); apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("the hub has no Spoke %q; hubward status lists those that it has", name)
	} else if err != nil {
		return nil, err
	}
	patch := client.MergeFrom(spoke.DeepCopy())
	change(&spoke.Spec)
	// A hub that is too old would drop the fields without a word.
	opts := []client.PatchOption{client.FieldValidation(metav1.FieldValidationStrict)}
	if dryRun {
		opts = append(opts, client.DryRunAll)
	}
	return spoke, hub.Patch(ctx, spoke, patch, opts...)
}

func dryRunSuffix(dryRun bool) string {
	if dryRun {
		return " (dry run)"
	}
	return ""
}
