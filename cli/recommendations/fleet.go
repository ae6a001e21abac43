package recommendations

import (
	"cmp"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/cli/fleet"
	"github.com/hubward/hubward/cli/liveness"
	"github.com/hubward/hubward/cli/output"
	"github.com/hubward/hubward/cli/remote"
	"github.com/hubward/hubward/internal/advice"
	"github.com/hubward/hubward/internal/fleet/health"
	"github.com/hubward/hubward/internal/fleet/render"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/savings"
	"github.com/hubward/hubward/internal/wire"
)

// policySavings are one policy's. Two policies may select the same workloads,
// so theirs are not added up.
type policySavings struct {
	Policy   string           `json:"policy"`
	Clusters []clusterSavings `json:"clusters"`
	Total    sums             `json:"total"`
	Largest  []largeSaving    `json:"largest"`
}

type clusterSavings struct {
	Cluster string `json:"cluster"`
	sums

	// Note says why the figures are missing or old.
	Note string `json:"note,omitempty"`

	// Outdated is true if the figures are old, and so are not in the total.
	Outdated bool `json:"outdated,omitempty"`
}

type largeSaving struct {
	Cluster     string  `json:"cluster"`
	Kind        string  `json:"kind"`
	Namespace   string  `json:"namespace,omitempty"`
	Name        string  `json:"name"`
	Recommender string  `json:"recommender"`
	Saving      figures `json:"saving"`
}

// fleetSavings is the JSON and YAML output on a hub.
type fleetSavings struct {
	Hub      liveness.Status `json:"hub"`
	Policies []policySavings `json:"policies"`

	// AtRisk lacks the workloads of the clusters in Unanswered.
	AtRisk     []riskyWorkload `json:"atRisk"`
	Unanswered remote.Failures `json:"unanswered,omitempty"`
}

func printFleetSavings(cmd *cobra.Command, hub fleet.Hub, filter *adviceFilter, format savingsFormat) error {
	f, err := fleet.Read(cmd.Context(), hub)
	if err != nil {
		return err
	}
	if err := f.CheckListed(kinds.OfPolicy(&hubv1.RecommendationPolicy{})); err != nil {
		return err
	}
	all, err := savingsByPolicy(f, filter.rule, format)
	if err != nil {
		return err
	}
	out := cmd.OutOrStdout()
	atRisk, unanswered := []riskyWorkload{}, remote.Failures{}
	if format.output != output.CSV && !f.Hub.Stopped() {
		atRisk, unanswered = filter.findAtRisk(cmd, hub, all)
	}
	if format.output.ForMachines() {
		return output.Encode(out, format.output, fleetSavings{f.Hub, all, atRisk, unanswered})
	}
	clusterRow := func(policy string, c clusterSavings) []cell {
		return slices.Concat([]cell{word("policy", policy), word("cluster", c.Cluster)}, format.sumCells(c.sums), []cell{word("note", c.Note)})
	}
	largeRow := func(policy string, l largeSaving) []cell {
		target := advice.Describe(spokev1.TargetReference{Kind: l.Kind, Namespace: l.Namespace, Name: l.Name})
		return append([]cell{word("largest_savings", target), word("cluster", l.Cluster), word("policy", policy), word("recommender", l.Recommender)}, format.figureCells(l.Saving)...)
	}
	clusters, largest := newSheet(clusterRow("", clusterSavings{})), newSheet(largeRow("", largeSaving{}))
	for _, p := range all {
		for _, c := range p.Clusters {
			clusters.add(clusterRow(p.Policy, c))
		}
		if format.output != output.CSV {
			clusters.add(clusterRow(p.Policy, clusterSavings{Cluster: "(total)", sums: p.Total}))
		}
		for _, l := range p.Largest {
			largest.add(largeRow(p.Policy, l))
		}
	}
	if format.output == output.CSV {
		fmt.Fprint(cmd.ErrOrStderr(), f.Hub.Warning(output.Style{}))
		return clusters.writeCSV(out)
	}
	style := output.StyleOf(out, format.output)
	_, err = io.WriteString(out, output.Sections(f.Hub.Warning(style), clusters.table(style, "There is no RecommendationPolicy yet."), largest.table(style, ""), riskTable(atRisk, style)))
	return err
}

func savingsByPolicy(f *fleet.Model, only string, format savingsFormat) ([]policySavings, error) {
	all := []policySavings{}
	for _, p := range f.Policies {
		if policy, ok := p.(*hubv1.RecommendationPolicy); ok && (only == "" || only == policy.Name) {
			one, err := savingsOf(f, policy, format)
			if err != nil {
				return nil, err
			}
			all = append(all, one)
		}
	}
	if only != "" && len(all) == 0 {
		return nil, fmt.Errorf("there is no RecommendationPolicy %q; see: kubectl get recommendationpolicies", only)
	}
	return all, nil
}

func savingsOf(f *fleet.Model, policy *hubv1.RecommendationPolicy, format savingsFormat) (policySavings, error) {
	p := policySavings{Policy: policy.Name, Clusters: []clusterSavings{}, Largest: []largeSaving{}}
	selection, err := render.Select(policy.Spec.Placement.ClusterSelector, policy.Spec.Placement.ClusterNames)
	if err != nil {
		return p, fmt.Errorf("the clusterSelector of the policy %s: %w", policy.Name, err)
	}
	var total spokev1.Totals
	for _, spoke := range f.Catalog.Spokes() {
		if !selection.Has(spoke) || (policy.Spec.Placement.Pick != nil && !slices.Contains(policy.Status.Picked, spoke.Name)) {
			continue
		}
		if err := f.CheckReport(spoke.Name); err != nil {
			return p, err
		}
		entry := f.Entry(spoke.Name, kinds.Key{Kind: spokev1.RecommendationRuleKind, Name: policy.Name})
		reported, totals := wire.SavingsOf(entry.GetSavings()), spokev1.Totals{}
		if reported != nil {
			totals = reported.Totals
		}
		outdated := health.WhySavingsOutdated(spoke, entry)
		if outdated == nil {
			total = savings.Plus(total, totals)
		}
		p.Clusters = append(p.Clusters, clusterSavings{spoke.Name, format.sums(totals), savingsNote(f.Hub, outdated, entry.Causes, reported), outdated != nil})
	}
	p.Total = format.sums(total)
	if s := policy.Status.Savings; s != nil {
		for _, l := range s.Largest {
			p.Largest = append(p.Largest, largeSaving{l.Cluster, l.Kind, l.Namespace, l.Name, l.Recommender, format.figures(savings.Of(l.Free))})
		}
	}
	return p, nil
}

func savingsNote(hub liveness.Status, outdated *hubv1.Cause, causes []hubv1.Cause, reported *spokev1.Savings) string {
	switch {
	case hub.Stopped():
		return "the hub is not running"
	case outdated != nil:
		return "not counted: " + cmp.Or(outdated.Message, outdated.Reason)
	case len(causes) > 0:
		return causes[0].Message
	case reported == nil:
		return "no run is complete yet"
	case !savings.HasData(reported):
		return "too little history"
	}
	return ""
}
