package join

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/cli/command"
	"github.com/hubward/hubward/cli/output"
)

// NewRevokeCommand returns `hubward revoke`.
func NewRevokeCommand(kube *genericclioptions.ConfigFlags) *cobra.Command {
	var undo, yes bool
	cmd := &cobra.Command{
		Use:   "revoke CLUSTER...",
		Short: "Cut clusters off from the hub",
		Long: "Revoke ends each cluster's stream, and refuses it new streams and certificates.\n" +
			"The cluster keeps what it holds, shared Secrets included, and nobody can claim its name.\n" +
			"Its contracts end for good, which deletes their namespaces, so the command names them, and asks on a terminal.",
		Example: "  hubward revoke edge-1\n  hubward revoke edge-1 --undo",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("name the cluster, as in: hubward revoke edge-1")
			}
			return nil
		},
		ValidArgsFunction: command.CompleteSpokes(kube),
		RunE: func(cmd *cobra.Command, args []string) error {
			hub, err := command.ConnectToHub(cmd, kube)
			if err != nil {
				return err
			}
			if !undo && warnOfContracts(cmd.Context(), hub, cmd.ErrOrStderr(), args) && !yes && command.HasTerminal(cmd) && !command.Ask(cmd, "Revoke?") {
				return errors.New("nothing was revoked; --yes revokes without asking")
			}
			// A mistyped name must not leave the others connected.
			var errs []error
			for _, name := range args {
				errs = append(errs, setRevoked(cmd.Context(), hub, cmd.OutOrStdout(), name, !undo))
			}
			return errors.Join(errs...)
		},
	}
	cmd.Flags().BoolVar(&undo, "undo", false, "Let the clusters connect again, with the keys that they had.")
	cmd.Flags().BoolVar(&yes, "yes", false, "End the clusters' contracts without asking.")
	return cmd
}

// warnOfContracts names the contracts that revoking these clusters ends, and reports whether there may be any.
// It returns no error, because a stolen key must be revoked regardless.
func warnOfContracts(ctx context.Context, hub client.Reader, out io.Writer, clusters []string) bool {
	const loss = "Their namespaces are deleted with everything in them, and --undo does not bring them back."
	var contracts hubv1.ContractList
	if err := hub.List(ctx, &contracts); err != nil {
		fmt.Fprintf(out, "This ends any contracts of these clusters, which cannot be listed: %s\n%s\n", output.Line(err.Error()), loss)
		return true
	}
	ending := slices.DeleteFunc(contracts.Items, func(c hubv1.Contract) bool {
		return c.Status.Phase.IsFinal() || (!slices.Contains(clusters, c.Spec.Buyer) && !slices.Contains(clusters, c.Spec.Provider))
	})
	if len(ending) == 0 {
		return false
	}
	table := output.Table{Header: "CONTRACT\tBUYER\tPROVIDER\tRESERVATION"}
	for _, c := range ending {
		table.Add(c.Name, c.Spec.Buyer, c.Spec.Provider, c.Spec.Reservation)
	}
	fmt.Fprintf(out, "This ends these contracts. %s\n%s", loss, table.Text(output.Style{}))
	return true
}

func setRevoked(ctx context.Context, hub client.Client, out io.Writer, name string, revoked bool) error {
	spoke := &hubv1.Spoke{}
	if err := hub.Get(ctx, client.ObjectKey{Name: name}, spoke); apierrors.IsNotFound(err) {
		return fmt.Errorf("the hub has no cluster %q; kubectl get spokes lists them", name)
	} else if err != nil {
		return fmt.Errorf("reading the Spoke %q: %w", name, err)
	}
	before := spoke.DeepCopy()
	spoke.Spec.Revoked = revoked
	if err := hub.Patch(ctx, spoke, client.MergeFrom(before)); err != nil {
		return fmt.Errorf("setting spec.revoked of the Spoke %s: %w", name, err)
	}
	outcome := "may connect again."
	if revoked {
		outcome = "is revoked. It keeps what its policies have delivered."
	}
	_, err := fmt.Fprintln(out, name, outcome)
	return err
}
