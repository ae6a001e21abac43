package recommendations

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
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

func groupAdvice(recs []*spokev1.Recommendation, group func(*spokev1.Recommendation) string, format savingsFormat) ([]adviceGroup, sums) {
	slices.SortStableFunc(recs, func(a, b *spokev1.Recommendation) int {
		return savings.Compare(savings.Of(a.Status.Saving), savings.Of(b.Status.Saving))
	})
	all, tallies, items := savings.Tally{}, map[string]savings.Tally{}, map[string][]adviceItem{}
	for _, rec := range recs {
		name, entry := group(rec), savings.EntryOf(rec)
		if tallies[name] == nil {
			tallies[name] = savings.Tally{}
		}
		all.Add(entry)
		tallies[name].Add(entry)
		items[name] = append(items[name], adviceItem{rec.Namespace, rec.Name, rec.Spec, rec.Status, format.figures(entry.Saving)})
	}
	groups := []adviceGroup{}
	for _, name := range slices.Sorted(maps.Keys(items)) {
		groups = append(groups, adviceGroup{name, format.sums(tallies[name].Sum().Totals), items[name]})
	}
	return groups, format.sums(all.Sum().Totals)
}

func printClusterSavings(recs []*spokev1.Recommendation, groupBy string, group func(*spokev1.Recommendation) string, format savingsFormat, out io.Writer) error {
	groups, total := groupAdvice(recs, group, format)
	switch format.output {
	case output.JSON, output.YAML:
		return output.Encode(out, format.output, struct {
			GroupBy string        `json:"groupBy"`
			Groups  []adviceGroup `json:"groups"`
			Total   sums          `json:"total"`
		}{groupBy, groups, total})
	case output.CSV:
		return adviceSheet(groups, func(group string, it adviceItem) []cell {
			target := it.TargetRef
			return slices.Concat([]cell{
				word("group", group), word("namespace", target.Namespace), word("kind", target.Kind), word("target", target.Name), word("rule", it.Rule),
				word("recommender", string(it.Recommender)), word("action", string(it.Action)), word("at_risk", strconv.FormatBool(it.AtRisk)),
			}, format.figureCells(it.Saving), []cell{
				word("change", it.change()), word("adoption", it.adoption()), word("evidence", it.Evidence), word("error", it.Error), word("recommendation", it.Name),
			})
		}).writeCSV(out)
	}

	column := strings.TrimPrefix(groupBy, "label:")
	severalRules := slices.ContainsFunc(recs, func(rec *spokev1.Recommendation) bool { return rec.Spec.Rule != recs[0].Spec.Rule })
	list := adviceSheet(groups, func(group string, it adviceItem) []cell {
		target := strings.ToLower(it.TargetRef.Kind) + "/" + it.TargetRef.Name
		if groupBy != "namespace" {
			target = advice.Describe(it.TargetRef)
		}
		subject := []cell{word(column, group), word("target", target)}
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
	_, err := io.WriteString(out, output.Sections(list.table(style, "There are no Recommendations. See: kubectl get recommendationrules"), totals.table(style, "")))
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

// warnOfRules says why advice may be missing or old. It is silent for a user
// who may read only their own namespace.
func warnOfRules(ctx context.Context, c client.Client, only string, out io.Writer) {
	var rules spokev1.RecommendationRuleList
	if c.List(ctx, &rules) != nil {
		return
	}
	for _, rule := range rules.Items {
		if ready := fleet.Condition(rule.Status.Conditions, fluxmeta.ReadyCondition, rule.Generation); ready.Status == metav1.ConditionFalse && (only == "" || only == rule.Name) {
			fmt.Fprintf(out, "Warning: the rule %s is not ready: %s\n", rule.Name, output.Line(ready.Message))
		}
	}
}
