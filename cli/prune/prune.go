// Package prune is the command that lists the objects that clusters keep without a
// policy, and creates a Tombstone for each once the user confirms.
package prune

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/api/reasons"
	"github.com/hubward/hubward/cli/command"
	"github.com/hubward/hubward/cli/fleet"
	"github.com/hubward/hubward/cli/liveness"
	"github.com/hubward/hubward/cli/output"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/text"
	"github.com/hubward/hubward/internal/tombstone"
)

// NewCommand returns `hubward prune`.
func NewCommand(kube *genericclioptions.ConfigFlags) *cobra.Command {
	var (
		yes    bool
		format output.Format
	)
	cmd := &cobra.Command{
		Use:   "prune [OBJECT...]",
		Short: "List the Orphaned objects, and remove them once confirmed",
		Long: `List the objects that clusters keep though the hub knows no policy for them, and remove them once confirmed.
Each gets a Tombstone, so it goes from every cluster, also from one that is offline now. A bundle takes its workloads with it.`,
		Example: "  hubward prune\n  hubward prune registryconfig/docker-mirror --yes",
		RunE: func(cmd *cobra.Command, args []string) error {
			hub, err := command.ConnectToHub(cmd, kube)
			if err != nil {
				return err
			}
			orphans, err := findOrphans(cmd.Context(), hub, args, cmd.ErrOrStderr())
			if err != nil {
				return err
			}
			status, err := hub.Liveness.Check(cmd.Context())
			if err != nil {
				return err
			}
			out, keys := cmd.OutOrStdout(), slices.SortedFunc(maps.Keys(orphans), kinds.Key.Compare)
			list := orphanList{Hub: status, Orphans: []orphan{}}
			for _, key := range keys {
				list.Orphans = append(list.Orphans, orphan{fleet.ObjectName(key), orphans[key]})
			}
			// With JSON or YAML there is no question, and standard output has nothing but the list.
			if err := command.Show(cmd, format, list); err != nil || (format.ForMachines() && !yes) {
				return err
			}
			if format.ForMachines() {
				out = cmd.ErrOrStderr()
			}
			if len(keys) == 0 || (!yes && !command.Confirm(cmd, "Remove "+text.Count(len(keys), "object")+" from every cluster?")) {
				return nil
			}
			outcome := "pruned"
			if status.Stopped() {
				outcome = "will be pruned once the hub runs"
			}
			for _, key := range keys {
				if err := tombstone.Prune(cmd.Context(), hub, key); err != nil {
					return err
				}
				fmt.Fprintln(out, output.Line(fleet.ObjectName(key)), outcome)
			}
			return nil
		},
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "Remove them without asking.")
	command.AddHubNamespace(cmd)
	format.AddFlag(cmd)
	return cmd
}

// orphanList is what `hubward prune` is about to remove.
type orphanList struct {
	Hub     liveness.Status `json:"hub"`
	Orphans []orphan        `json:"orphans"`
}

type orphan struct {
	Object   string   `json:"object"`
	Clusters []string `json:"clusters"`
}

func (l orphanList) Text(style output.Style) string {
	t := output.Table{Header: "ORPHANED\tCLUSTERS\tNAMES", Empty: "No cluster has an Orphaned object."}
	for _, o := range l.Orphans {
		t.Add(o.Object, strconv.Itoa(len(o.Clusters)), strings.Join(o.Clusters, ","))
	}
	return output.Sections(l.Hub.Warning(style), t.Text(style))
}

// findOrphans returns the clusters that have each orphaned object. If wanted names some
// objects, it returns only those.
func findOrphans(ctx context.Context, hub client.Client, wanted []string, notes io.Writer) (map[kinds.Key][]string, error) {
	var reports hubv1.SpokeReportList
	if err := hub.List(ctx, &reports); err != nil {
		return nil, fmt.Errorf("listing the SpokeReports: %w", err)
	}
	all := map[kinds.Key][]string{}
	for _, report := range reports.Items {
		unnamed := report.Objects.Orphaned
		for _, problem := range report.Problems {
			if slices.ContainsFunc(problem.Causes, func(c hubv1.Cause) bool { return c.Reason == reasons.Orphaned }) {
				key := kinds.Key(problem.ObjectReference)
				all[key], unnamed = append(all[key], report.Name), unnamed-1
			}
		}
		if unnamed > 0 {
			fmt.Fprintf(notes, "The report of %s has no room to name %d more; prune again afterwards.\n", report.Name, unnamed)
		}
	}
	// An offline cluster's report still calls an object Orphaned whose policy is back.
	for _, kind := range kinds.All {
		policies, err := kind.ListPolicies(ctx, hub)
		if fleet.IsUnavailable(err) {
			fmt.Fprintf(notes, "Leaving out every %s, since it may have a policy: %s\n", kind.Name, fleet.WhyUnavailable(err, kind.PolicyResource, "hub"))
			maps.DeleteFunc(all, func(key kinds.Key, _ []string) bool { return key.Kind == kind.Name })
		} else if err != nil {
			return nil, err
		}
		for _, policy := range policies {
			delete(all, kind.Key(policy))
		}
	}
	if len(wanted) == 0 {
		return all, nil
	}
	keys, chosen := slices.Collect(maps.Keys(all)), map[kinds.Key][]string{}
	for _, name := range wanted {
		i := slices.IndexFunc(keys, func(key kinds.Key) bool { return strings.EqualFold(key.String(), name) })
		if i < 0 {
			return nil, fmt.Errorf("no cluster has an Orphaned %s; hubward prune lists those that there are", name)
		}
		chosen[keys[i]] = all[keys[i]]
	}
	return chosen, nil
}
