package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"

	fluxmeta "github.com/fluxcd/pkg/apis/meta"
	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/printers"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/text"
	"github.com/hubward/hubward/internal/wire"
)

const maxCellBytes = 1024

func newStatus(kube *genericclioptions.ConfigFlags) *cobra.Command {
	return &cobra.Command{
		Use:   "status",
		Short: "Show the fleet's spokes, policies and problems",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			hub, err := connect(kube)
			if err != nil {
				return err
			}
			f, err := readFleet(cmd.Context(), hub)
			if err != nil {
				return err
			}
			return f.print(cmd.OutOrStdout())
		},
	}
}

// fleet is what status shows.
type fleet struct {
	spokes   []hubv1.Spoke
	reports  map[string]hubv1.SpokeReport
	policies []policy
}

type policy struct {
	hubv1.Policy

	// name is as kubectl takes it.
	name string
}

func readFleet(ctx context.Context, hub client.Client) (fleet, error) {
	var (
		spokes  hubv1.SpokeList
		reports hubv1.SpokeReportList
	)
	if err := hub.List(ctx, &spokes); err != nil {
		return fleet{}, fmt.Errorf("listing the Spokes: %w", err)
	}
	if err := hub.List(ctx, &reports); err != nil {
		return fleet{}, fmt.Errorf("listing the SpokeReports: %w", err)
	}
	f := fleet{spokes: spokes.Items, reports: map[string]hubv1.SpokeReport{}}
	for _, report := range reports.Items {
		f.reports[report.Name] = report
	}
	for _, kind := range kinds.All {
		policies, err := kind.ListPolicies(ctx, hub)
		if err != nil {
			return fleet{}, err
		}
		for _, p := range policies {
			f.policies = append(f.policies, policy{p, policyName(kind.Key(p))})
		}
	}
	return f, nil
}

func (f fleet) print(out io.Writer) error {
	spokes := table{header: "SPOKE\tCONNECTED\tOBJECTS READY\tKUBERNETES\tLABELS", empty: "No cluster has joined yet. Run: hubward token create NAME"}
	policies := table{header: "POLICY\tREADY\tCLUSTERS\tNODES\tSTATUS", empty: "There is no policy yet."}
	problems := table{header: "PROBLEM WITH\tCLUSTER\tNODE\tREASON\tMESSAGE"}

	for _, spoke := range f.spokes {
		connection, report := condition(spoke.Status.Conditions, hubv1.ConnectedCondition, spoke.Generation), f.reports[spoke.Name]
		spokes.add(spoke.Name, string(connection.Status), fraction(report.Objects.Ready, report.Objects.Total),
			spoke.Status.KubernetesVersion, labels.Set(spoke.Labels).String())
		if connection.Status == metav1.ConditionFalse {
			problems.add("spoke/"+spoke.Name, spoke.Name, "", connection.Reason, connection.Message)
		}
		for _, problem := range report.Problems {
			for _, cause := range problem.Causes {
				// The other causes show in their policy's status.
				if cause.Reason == wire.ReasonOrphaned || cause.Reason == wire.ReasonWithdrawalBlocked {
					problems.add(strings.ToLower(kinds.Key(problem.ObjectReference).String()), spoke.Name, "", cause.Reason, cause.Message)
				}
			}
		}
	}
	for _, p := range f.policies {
		status := p.GetPolicyStatus()
		ready := condition(status.Conditions, fluxmeta.ReadyCondition, p.GetGeneration())
		clusters := cmp.Or(status.Clusters, &hubv1.ClusterCount{})
		var nodesReady, nodes int32
		for _, count := range status.Nodes {
			nodesReady, nodes = nodesReady+count.Ready, nodes+count.Total
		}
		policies.add(p.name, string(ready.Status), fraction(clusters.Ready, clusters.Selected), fraction(nodesReady, nodes), ready.Reason)
		for _, problem := range status.Problems {
			problems.add(p.name, problem.Cluster, problem.Node, problem.Reason, problem.Message)
		}
		if meta.IsStatusConditionTrue(status.Conditions, fluxmeta.StalledCondition) && ready.Status == metav1.ConditionFalse &&
			(len(status.Problems) == 0 || status.HeldWithdrawal != nil) {
			problems.add(p.name, "", "", ready.Reason, ready.Message)
		}
	}

	var sections []string
	for _, t := range []table{spokes, policies, problems} {
		if section := t.String(); section != "" {
			sections = append(sections, section)
		}
	}
	_, err := io.WriteString(out, strings.Join(sections, "\n"))
	return err
}

// condition returns Unknown unless the condition is about this generation.
func condition(conditions []metav1.Condition, name string, generation int64) metav1.Condition {
	if c := meta.FindStatusCondition(conditions, name); c != nil && c.ObservedGeneration == generation {
		return *c
	}
	return metav1.Condition{Status: metav1.ConditionUnknown, Reason: "NotObservedYet"}
}

func fraction(part, whole int32) string { return fmt.Sprintf("%d/%d", part, whole) }

// table lines up text that may come from a spoke.
type table struct {
	header string

	// empty is shown in place of a table with no rows.
	empty string

	rows []string
}

func (t *table) add(cells ...string) {
	for i, cell := range cells {
		cells[i] = cmp.Or(text.Line(cell, maxCellBytes), "-")
	}
	t.rows = append(t.rows, strings.Join(cells, "\t"))
}

func (t table) String() string {
	if len(t.rows) == 0 {
		return strings.TrimPrefix(t.empty+"\n", "\n")
	}
	var out strings.Builder
	w := printers.GetNewTabWriter(&out)
	fmt.Fprintln(w, t.header)
	fmt.Fprintln(w, strings.Join(t.rows, "\n"))
	_ = w.Flush() // A Builder cannot fail.
	return out.String()
}
