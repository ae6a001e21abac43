package recommendations

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	fluxmeta "github.com/fluxcd/pkg/apis/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/cli/fleet"
	"github.com/hubward/hubward/cli/output"
	"github.com/hubward/hubward/cli/remote"
	"github.com/hubward/hubward/internal/advice"
	"github.com/hubward/hubward/internal/savings"
)

// adviceGroup is the Recommendations with one namespace, or one label's value.
type adviceGroup struct {
	Name string `json:"name"`
	sums
	Recommendations []adviceItem `json:"recommendations"`
}

type adviceItem struct {
	// Cluster is absent for the context's own.
	Cluster string `json:"cluster,omitempty"`

	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	spokev1.RecommendationSpec
	spokev1.RecommendationStatus

	// Saving hides the status's, which is in Kubernetes's units.
	Saving figures `json:"saving"`
}

func groupFunc(groupBy string) (func(*spokev1.Recommendation) string, error) {
	if groupBy == "namespace" {
		return func(rec *spokev1.Recommendation) string { return rec.Spec.TargetRef.Namespace }, nil
	}
	key, isLabel := strings.CutPrefix(groupBy, "label:")
	if !isLabel || len(validation.IsQualifiedName(key)) > 0 {
		return nil, fmt.Errorf("--group-by %q is unknown: use namespace, or label: and a label's key, such as label:team", groupBy)
	}
	return func(rec *spokev1.Recommendation) string { return rec.Labels[key] }, nil
}

func groupAdvice(s *survey, group func(*spokev1.Recommendation) string, format savingsFormat) ([]adviceGroup, sums) {
	recs := slices.SortedStableFunc(slices.Values(s.recs), func(a, b *spokev1.Recommendation) int {
		return savings.Compare(savings.Of(a.Status.Saving), savings.Of(b.Status.Saving))
	})
	groups := []adviceGroup{}
	for _, members := range output.GroupBy(recs, group) {
		g := adviceGroup{Name: group(members[0]), sums: format.sums(s.sum(members))}
		for _, rec := range members {
			g.Recommendations = append(g.Recommendations, adviceItem{s.clusterOf[rec], rec.Namespace, rec.Name, rec.Spec, rec.Status, format.figures(savings.Of(rec.Status.Saving))})
		}
		groups = append(groups, g)
	}
	slices.SortFunc(groups, func(a, b adviceGroup) int { return strings.Compare(a.Name, b.Name) })
	return groups, format.sums(s.sum(recs))
}

// sum counts a workload once, and its namesake on another cluster too.
func (s *survey) sum(recs []*spokev1.Recommendation) (total spokev1.Totals) {
	for _, ofCluster := range output.GroupBy(recs, func(rec *spokev1.Recommendation) string { return s.clusterOf[rec] }) {
		tally := savings.Tally{}
		for _, rec := range ofCluster {
			tally.Add(savings.EntryOf(rec))
		}
		total = savings.Plus(total, tally.Sum().Totals)
	}
	return total
}

func printClusterSavings(s *survey, groupBy string, group func(*spokev1.Recommendation) string, format savingsFormat, out io.Writer) error {
	groups, total := groupAdvice(s, group, format)
	clusterCell := func(it adviceItem) []cell {
		if len(s.clusters.Names) == 0 {
			return nil
		}
		return []cell{word("cluster", it.Cluster)}
	}
	switch format.output {
	case output.JSON, output.YAML:
		return output.Encode(out, format.output, struct {
			GroupBy string        `json:"groupBy"`
			Groups  []adviceGroup `json:"groups"`
			Total   sums          `json:"total"`

			Unanswered remote.Failures `json:"unanswered,omitempty"`
		}{groupBy, groups, total, s.failures})
	case output.CSV:
		return adviceSheet(groups, func(group string, it adviceItem) []cell {
			target := it.TargetRef
			return slices.Concat(clusterCell(it), []cell{
				word("group", group), word("namespace", target.Namespace), word("kind", target.Kind), word("target", target.Name), word("rule", it.Rule),
				word("recommender", string(it.Recommender)), word("action", string(it.Action)), word("at_risk", strconv.FormatBool(it.AtRisk)),
			}, format.figureCells(it.Saving), []cell{
				word("change", it.change()), word("adoption", it.adoption()), word("evidence", it.Evidence), word("error", it.Error), word("recommendation", it.Name),
			})
		}).writeCSV(out)
	}

	column := strings.TrimPrefix(groupBy, "label:")
	severalRules := slices.ContainsFunc(s.recs, func(rec *spokev1.Recommendation) bool { return rec.Spec.Rule != s.recs[0].Spec.Rule })
	list := adviceSheet(groups, func(group string, it adviceItem) []cell {
		target := strings.ToLower(it.TargetRef.Kind) + "/" + it.TargetRef.Name
		if groupBy != "namespace" {
			target = advice.Describe(it.TargetRef)
		}
		subject := append(clusterCell(it), word(column, group), word("target", target))
		if severalRules {
			subject = append(subject, word("rule", it.Rule))
		}
		return slices.Concat(subject, []cell{word("recommender", string(it.Recommender)), word("action", string(it.Action))},
			format.figureCells(it.Saving), []cell{word("advice", it.summary())})
	})
	totals := newSheet([]cell{word(column, "")}, format.sumCells(total))
	for _, g := range groups {
		totals.add([]cell{word(column, g.Name)}, format.sumCells(g.sums))
	}
	if len(groups) > 1 {
		totals.add([]cell{word(column, "(total)")}, format.sumCells(total))
	}
	style := output.StyleOf(out, format.output)
	empty := "There are no Recommendations. See: kubectl get recommendationrules"
	if s.onlyAtRisk {
		empty = "No Recommendation finds a workload at risk."
	} else if len(s.clusters.Names) > 0 {
		empty = "There are no Recommendations. See: hubward get recommendationrules"
	}
	_, err := io.WriteString(out, output.Sections(list.table(style, empty), totals.table(style, "")))
	return err
}

func adviceSheet(groups []adviceGroup, row func(group string, it adviceItem) []cell) *sheet {
	s := newSheet(row("", adviceItem{}))
	for _, g := range groups {
		for _, it := range g.Recommendations {
			s.add(row(g.Name, it))
		}
	}
	return s
}

func (it adviceItem) change() string {
	if !savings.Changes(it.Action) {
		return ""
	}
	return advice.Change(it.Current, it.Advised)
}

func (it adviceItem) adoption() string {
	if it.Adoption == nil {
		return ""
	}
	return string(it.Adoption.Phase)
}

func (it adviceItem) summary() string {
	summary := cmp.Or(it.change(), it.Evidence)
	if it.Action == spokev1.ActionNone && len(it.Backtests) > 0 {
		summary = "no change"
	}
	if it.AtRisk {
		summary = "AT RISK: " + summary
	}
	if it.Adoption != nil {
		summary += " (" + it.adoption() + ")"
	}
	if it.Error != "" {
		summary = strings.TrimSpace(summary + " (not renewed)")
	}
	return summary
}

// unreadyRules says why advice may be missing or old. It is silent for a user
// who may read only their own namespace.
func unreadyRules(ctx context.Context, c client.Client, only string) (warnings []string) {
	var rules spokev1.RecommendationRuleList
	if c.List(ctx, &rules) != nil {
		return nil
	}
	for _, rule := range rules.Items {
		if ready := fleet.Condition(rule.Status.Conditions, fluxmeta.ReadyCondition, rule.Generation); ready.Status == metav1.ConditionFalse && (only == "" || only == rule.Name) {
			warnings = append(warnings, fmt.Sprintf("the rule %s is not ready: %s", rule.Name, ready.Message))
		}
	}
	return warnings
}
