package recommendations

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/cli/fleet"
	"github.com/hubward/hubward/cli/output"
	"github.com/hubward/hubward/cli/remote"
	"github.com/hubward/hubward/internal/advice"
)

// riskyWorkload uses more than it requests, or was OOM-killed.
type riskyWorkload struct {
	Cluster string `json:"cluster"`
	spokev1.TargetReference
	Policy      string                  `json:"policy"`
	Recommender spokev1.RecommenderName `json:"recommender"`
	Advice      string                  `json:"advice"`
}

// findAtRisk asks the clusters that count some workloads at risk for their names, which no report
// has. The totals stand without them, so a failure is only a warning.
func (f *adviceFilter) findAtRisk(cmd *cobra.Command, hub fleet.Hub, policies []policySavings) ([]riskyWorkload, remote.Failures) {
	found, counted := []riskyWorkload{}, map[[2]string]bool{}
	var names []string
	for _, p := range policies {
		for _, c := range p.Clusters {
			if c.AtRisk > 0 && !c.Outdated {
				names, counted[[2]string{c.Cluster, p.Policy}] = append(names, c.Cluster), true
			}
		}
	}
	if len(names) == 0 {
		return found, nil
	}
	clusters := f.clusters.Of(hub, names)
	if err := remote.CheckAccess(cmd.Context(), hub.Config); err != nil {
		fmt.Fprintln(cmd.ErrOrStderr(), "The workloads at risk are not named:", err)
		var unasked remote.Failures
		for _, name := range clusters.Names {
			unasked = append(unasked, remote.Failure{Cluster: name, Cause: err.Error()})
		}
		return found, unasked
	}
	atRisk := *f
	atRisk.atRisk = true
	s := atRisk.ask(cmd.Context(), clusters, false)
	s.failures.Print(cmd.ErrOrStderr(), "The workloads at risk are not named for")
	for _, rec := range s.recs {
		if cluster := s.clusterOf[rec]; counted[[2]string{cluster, rec.Spec.Rule}] {
			it := adviceItem{RecommendationStatus: rec.Status}
			found = append(found, riskyWorkload{cluster, rec.Spec.TargetRef, rec.Spec.Rule, rec.Spec.Recommender, cmp.Or(it.change(), it.Evidence)})
		}
	}
	return found, s.failures
}

func riskTable(workloads []riskyWorkload, style output.Style) string {
	table := output.Table{Header: "AT RISK\tCLUSTER\tPOLICY\tRECOMMENDER\tADVICE"}
	for _, w := range workloads {
		table.Add(advice.Describe(w.TargetReference), w.Cluster, w.Policy, string(w.Recommender), w.Advice)
	}
	return table.Text(style)
}
