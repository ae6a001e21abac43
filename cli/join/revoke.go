package join

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/cli/command"
)

// NewRevokeCommand returns `hubward revoke`.
func NewRevokeCommand(kube *genericclioptions.ConfigFlags) *cobra.Command {
	var undo bool
	cmd := &cobra.Command{
		Use:   "revoke CLUSTER...",
		Short: "Cut clusters off from the hub",
		Long: "Revoke ends each cluster's stream, and refuses it new streams and certificates.\n" +
			"The cluster keeps what it holds, shared Secrets included, and nobody can claim its name.",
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
			// A mistyped name must not leave the others connected.
			var errs []error
			for _, name := range args {
				errs = append(errs, setRevoked(cmd.Context(), hub, cmd.OutOrStdout(), name, !undo))
			}
			return errors.Join(errs...)
		},
	}
	cmd.Flags().BoolVar(&undo, "undo", false, "Let the clusters connect again, with the keys that they had.")
	return cmd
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
		outcome = "is revoked. It keeps what it holds."
	}
	_, err := fmt.Fprintln(out, name, outcome)
	return err
}
