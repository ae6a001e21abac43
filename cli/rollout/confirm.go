package rollout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/cli-runtime/pkg/genericclioptions"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/cli/command"
	"github.com/hubward/hubward/cli/fleet"
	"github.com/hubward/hubward/cli/output"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/text"
	"github.com/hubward/hubward/internal/tombstone"
)

func newConfirm(kube *genericclioptions.ConfigFlags) *cobra.Command {
	var labels, deletions, yes bool
	cmd := policyCommand(kube, "confirm", "Let a withdrawal, new labels or a mass deletion pass that the brake holds", confirmPolicy)
	onePolicy := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if !labels && !deletions {
			return onePolicy(cmd, args)
		}
		if len(args) > 0 {
			return errors.New("--labels and --deletions cover every policy, so name none")
		}
		hub, err := command.ConnectToHub(cmd, kube)
		if err != nil {
			return err
		}
		if labels {
			return confirmLabels(cmd, hub, yes)
		}
		return confirmDeletions(cmd, hub, yes)
	}
	cmd.Use = "confirm (KIND/NAME | KIND NAME | --labels | --deletions)"
	cmd.Long = cmd.Short + `.

With a policy, it confirms what the brake holds of that one. With --labels or --deletions, it lists
all that the brake holds for that cause, asks if it has a terminal, and confirms them together.`
	cmd.Example += "\n  hubward rollout confirm --labels"
	cmd.Flags().BoolVar(&labels, "labels", false, "Confirm the Spokes' new labels, for every policy.")
	cmd.Flags().BoolVar(&deletions, "deletions", false, "Confirm the withdrawal of every deleted policy.")
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "Do not ask.")
	cmd.MarkFlagsMutuallyExclusive("labels", "deletions")
	return cmd
}

var errNotConfirmed = errors.New("nothing was confirmed")

func confirmPolicy(ctx context.Context, s *subject) error {
	switch status := s.policy.GetPolicyStatus(); {
	case status.HeldWithdrawal != nil && s.observed():
		return s.request(ctx, hubv1.ConfirmWithdrawalAnnotation, cmp.Or(status.HeldWithdrawal.ID, strconv.FormatInt(s.policy.GetGeneration(), 10)),
			"may now be withdrawn from "+text.Count(status.HeldWithdrawal.Clusters, "cluster"), func(is *hubv1.PolicyStatus) bool { return is.HeldWithdrawal == nil })
	case status.HeldRelabel != nil && s.observed():
		return confirmRelabels(ctx, []*subject{s})
	default:
		return fmt.Errorf("the brake holds nothing of this generation of %s", s)
	}
}

func confirmLabels(cmd *cobra.Command, hub fleet.Hub, yes bool) error {
	var held []*subject
	table := output.Table{Header: "POLICY\tCLUSTERS\tFOR EXAMPLE"}
	for _, kind := range kinds.All {
		policies, err := kind.ListPolicies(cmd.Context(), hub)
		if fleet.IsUnavailable(err) {
			fmt.Fprintf(cmd.ErrOrStderr(), "Leaving out every %s: %s\n", kind.PolicyName, fleet.WhyUnavailable(err, kind.PolicyResource, "hub"))
		} else if err != nil {
			return err
		}
		for _, policy := range policies {
			if relabel := policy.GetPolicyStatus().HeldRelabel; relabel != nil {
				s := &subject{hub: hub, kind: kind, policy: policy, out: cmd.OutOrStdout(), notes: cmd.ErrOrStderr()}
				held = append(held, s)
				table.Add(s.String(), fmt.Sprint(relabel.Clusters), strings.Join(relabel.Examples, "; "))
			}
		}
	}
	if len(held) == 0 {
		return errors.New("the brake holds no labels")
	}
	if !agrees(cmd, table, "Let these policies follow the new labels?", yes) {
		return errNotConfirmed
	}
	return confirmRelabels(cmd.Context(), held)
}

// confirmRelabels annotates every policy before it waits for any, so that a cluster gets one change.
func confirmRelabels(ctx context.Context, subjects []*subject) error {
	confirmed := map[*subject]hubv1.HeldRelabel{}
	for _, s := range subjects {
		confirmed[s] = *s.policy.GetPolicyStatus().HeldRelabel
		if err := s.patch(ctx, hubv1.ConfirmRelabelAnnotation, confirmed[s].ID); err != nil {
			return fmt.Errorf("confirming %s: %w", s, err)
		}
	}
	for _, s := range subjects {
		was := confirmed[s]
		// A hold with a greater ID is for labels that came later.
		isLater := func(id string) bool { return cmp.Or(cmp.Compare(len(id), len(was.ID)), cmp.Compare(id, was.ID)) > 0 }
		if err := s.await(ctx, func(is *hubv1.PolicyStatus) bool { return is.HeldRelabel == nil || isLater(is.HeldRelabel.ID) }); err != nil {
			return fmt.Errorf("%s is confirmed, but the hub has not acted on that yet: %w", s, err)
		}
		done := "now follows the new labels of " + text.Count(was.Clusters, "cluster")
		if s.policy.GetPolicyStatus().HeldRelabel != nil {
			done += ", but the brake holds labels that have changed since"
		}
		if err := s.report(done); err != nil {
			return err
		}
	}
	return nil
}

func confirmDeletions(cmd *cobra.Command, hub fleet.Hub, yes bool) error {
	held, err := fleet.HeldTombstones(cmd.Context(), hub)
	if err != nil {
		return err
	}
	if len(held) == 0 {
		return errors.New("the brake holds no deletion")
	}
	table := output.Table{Header: "POLICY\tDELETED"}
	for _, t := range held {
		table.Add(fleet.PolicyName(kinds.Key(t.Spec.ObjectReference)), duration.HumanDuration(time.Since(tombstone.WrittenAt(&t)))+" ago")
	}
	if !agrees(cmd, table, "Withdraw these policies from every cluster?", yes) {
		return errNotConfirmed
	}
	for _, t := range held {
		// A Tombstone is gone if its policy has come back meanwhile.
		if err := tombstone.Release(cmd.Context(), hub, &t); apierrors.IsNotFound(err) {
			continue
		} else if err != nil {
			return err
		}
		fmt.Fprintln(cmd.OutOrStdout(), fleet.PolicyName(kinds.Key(t.Spec.ObjectReference)), "may now be withdrawn")
	}
	return nil
}

// agrees shows a table, and asks about it if there is somebody to ask.
func agrees(cmd *cobra.Command, table output.Table, question string, yes bool) bool {
	fmt.Fprint(cmd.OutOrStdout(), table.Text(output.StyleOf(cmd.OutOrStdout(), "")))
	return yes || !command.HasTerminal(cmd) || command.Ask(cmd, question)
}
