// Package undelete is the command that lists deleted policies, and brings them back.
package undelete

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/cli-runtime/pkg/genericclioptions"

	"github.com/hubward/hubward/cli/command"
	"github.com/hubward/hubward/cli/fleet"
	"github.com/hubward/hubward/cli/output"
	"github.com/hubward/hubward/internal/fleet/revision"
)

// NewCommand returns `hubward undelete`.
func NewCommand(kube *genericclioptions.ConfigFlags) *cobra.Command {
	var (
		since  time.Duration
		format output.Format
	)
	cmd := &cobra.Command{
		Use:   "undelete [KIND/NAME... | --since DURATION]",
		Short: "List the deleted policies, or bring some back",
		Long: `List the policies that were deleted in the last seven days, or bring some back with their history.
A policy that returns with its stable revision goes out at once, without its stages. A namespace
that is gone is created again, but its Secrets are not.`,
		Example: "  hubward undelete\n  hubward undelete registrypolicy/docker-mirror\n  hubward undelete --since 10m",
		RunE: func(cmd *cobra.Command, args []string) error {
			if since < 0 || (since > 0 && len(args) > 0) {
				return errors.New("name either some policies, or a positive time with --since")
			}
			hub, err := command.ConnectToHub(cmd, kube)
			if err != nil {
				return err
			}
			records, err := revision.ListDeleted(cmd.Context(), hub, hub.Namespace)
			if err != nil {
				return err
			}
			slices.SortFunc(records, func(a, b revision.Deleted) int { return cmp.Or(a.At.Compare(b.At), a.Key.Compare(b.Key)) })
			if len(args) == 0 && since == 0 {
				return command.Show(cmd, format, listOf(records))
			}
			chosen, err := choose(kube, records, args, since)
			for _, record := range chosen {
				err = errors.Join(err, bringBack(cmd, hub, record))
			}
			return err
		},
	}
	cmd.Flags().DurationVar(&since, "since", 0, "Bring back every policy that was deleted this recently, such as 10m.")
	command.AddHubNamespace(cmd)
	format.AddFlag(cmd)
	return cmd
}

// choose returns the records that the arguments name, or none if one of them is unknown.
func choose(kube *genericclioptions.ConfigFlags, records []revision.Deleted, args []string, since time.Duration) (chosen []revision.Deleted, _ error) {
	if since > 0 {
		if chosen = slices.DeleteFunc(records, func(d revision.Deleted) bool { return time.Since(d.At) > since }); len(chosen) == 0 {
			return nil, fmt.Errorf("no policy was deleted in the last %s; hubward undelete lists the earlier ones", since)
		}
		return chosen, nil
	}
	if len(args) == 2 && !strings.Contains(args[0], "/") {
		args = []string{path.Join(args...)}
	}
	for _, arg := range args {
		key, err := command.PolicyKey(kube, []string{arg})
		if err != nil {
			return nil, err
		}
		i := slices.IndexFunc(records, func(d revision.Deleted) bool { return d.Key == key })
		if i < 0 {
			return nil, fmt.Errorf("the hub has no deleted %s; hubward undelete lists those that it has", fleet.PolicyName(key))
		}
		chosen = append(chosen, records[i])
	}
	return chosen, nil
}

func bringBack(cmd *cobra.Command, hub fleet.Hub, record revision.Deleted) error {
	ctx, name := cmd.Context(), fleet.PolicyName(record.Key)
	policy, err := record.Policy()
	if err != nil {
		return err
	}
	if err = hub.Create(ctx, policy); apierrors.IsNotFound(err) && record.Key.Namespace != "" {
		if err = hub.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: record.Key.Namespace}}); err == nil {
			fmt.Fprintf(cmd.OutOrStdout(), "namespace/%s created; restore its Secrets and roles yourself\n", record.Key.Namespace)
			err = hub.Create(ctx, policy)
		}
	}
	switch {
	case apierrors.IsAlreadyExists(err):
		return fmt.Errorf("%s exists, or is still being deleted; it was left as it is", name)
	case apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
		return fmt.Errorf("the namespace of %s is still being deleted; repeat this once it is gone", name)
	case err != nil:
		return fmt.Errorf("creating %s: %w", name, err)
	}
	_, err = fmt.Fprintln(cmd.OutOrStdout(), name, "undeleted")
	return err
}

// list is what the command prints without arguments.
type list struct {
	Policies []deleted `json:"policies"`
}

type deleted struct {
	Name      string      `json:"name"`
	DeletedAt metav1.Time `json:"deletedAt"`
	KeptUntil metav1.Time `json:"keptUntil"`
}

func listOf(records []revision.Deleted) list {
	all := list{Policies: []deleted{}}
	for _, d := range records {
		all.Policies = append(all.Policies, deleted{fleet.PolicyName(d.Key), metav1.NewTime(d.At), metav1.NewTime(d.At.Add(revision.KeepDeleted))})
	}
	return all
}

func (l list) Text(style output.Style) string {
	table := output.Table{Header: "POLICY\tDELETED\tKEPT FOR", Empty: "No policy was deleted in the last seven days."}
	for _, p := range l.Policies {
		table.Add(p.Name, duration.HumanDuration(time.Since(p.DeletedAt.Time))+" ago", duration.HumanDuration(time.Until(p.KeptUntil.Time)))
	}
	return table.Text(style)
}
