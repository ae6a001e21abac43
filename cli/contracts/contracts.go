// Package contracts is `hubward contracts`, which totals what clusters have bought from each other.
package contracts

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/cli/command"
	"github.com/hubward/hubward/cli/fleet"
	"github.com/hubward/hubward/cli/output"
	"github.com/hubward/hubward/internal/costs"
)

// pageSize is how many histories one call lists.
const pageSize = 200

// query is what the flags ask for.
type query struct {
	buyers, providers []string
	from, to          string
	groupBy           []string
}

// NewCommand returns `hubward contracts`.
func NewCommand(kube *genericclioptions.ConfigFlags) *cobra.Command {
	var (
		q      query
		format output.Format
	)
	cmd := &cobra.Command{
		Use:     "contracts",
		Short:   "Total the CPU-hours and money of contracts, by month, buyer and provider",
		Example: "  hubward contracts --group-by buyer\n  hubward contracts --from 2026-01 --to 2026-03 --provider edge-2 -o csv",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			grouping, err := q.check()
			if err != nil {
				return err
			}
			hub, err := command.ConnectToHub(cmd, kube)
			if err != nil {
				return err
			}
			histories, err := list(cmd.Context(), hub)
			if err != nil {
				return err
			}
			now := time.Now()
			r := newReport(q.narrow(costs.Of(histories, now)), grouping, now)
			if r.Hub, err = hub.Liveness.Check(cmd.Context()); err != nil {
				return err
			}
			if q.from != "" && q.from < r.KeptSince {
				fmt.Fprintf(cmd.ErrOrStderr(), "The hub keeps no month before %s.\n", r.KeptSince)
			}
			if format != output.CSV {
				return command.Show(cmd, format, r)
			}
			fmt.Fprint(cmd.ErrOrStderr(), r.Hub.Warning(output.Style{}))
			return r.writeCSV(cmd.OutOrStdout())
		},
	}
	flags := cmd.Flags()
	flags.StringSliceVar(&q.groupBy, "group-by", groupNames, "What gets a row of its own: any of month, buyer and provider. Each currency always does.")
	flags.StringSliceVar(&q.buyers, "buyer", nil, "Only what these clusters bought.")
	flags.StringSliceVar(&q.providers, "provider", nil, "Only what these clusters lent.")
	flags.StringVar(&q.from, "from", "", "The first month, such as 2026-01. Months are in UTC.")
	flags.StringVar(&q.to, "to", "", "The last month.")
	format.AddFlag(cmd, output.CSV, "table")
	command.AddHubNamespace(cmd)
	// These fail only for a flag that is missing.
	_ = cmd.RegisterFlagCompletionFunc("group-by", cobra.FixedCompletions(groupNames, cobra.ShellCompDirectiveNoFileComp))
	_ = cmd.RegisterFlagCompletionFunc("buyer", command.CompleteSpokes(kube))
	_ = cmd.RegisterFlagCompletionFunc("provider", command.CompleteSpokes(kube))
	return cmd
}

var groupNames = []string{"month", "buyer", "provider"}

// check returns the grouping, or an error for a flag that is wrong.
func (q query) check() (grouping costs.Grouping, _ error) {
	for _, flag := range []struct{ name, month string }{{"from", q.from}, {"to", q.to}} {
		if _, err := time.Parse(costs.MonthLayout, flag.month); err != nil && flag.month != "" {
			return grouping, fmt.Errorf("--%s %q is no month: write it like 2026-01", flag.name, flag.month)
		}
	}
	if q.to != "" && q.from > q.to {
		return grouping, fmt.Errorf("--from %s is after --to %s: swap them", q.from, q.to)
	}
	for _, name := range q.groupBy {
		if !slices.Contains(groupNames, name) {
			return grouping, fmt.Errorf("--group-by %q is unknown: use month, buyer or provider, with commas between several", name)
		}
	}
	return costs.Grouping{Month: slices.Contains(q.groupBy, "month"), Buyer: slices.Contains(q.groupBy, "buyer"), Provider: slices.Contains(q.groupBy, "provider")}, nil
}

// narrow removes what the query leaves out.
func (q query) narrow(totals costs.Totals) costs.Totals {
	excludes := func(wanted []string, name string) bool { return len(wanted) > 0 && !slices.Contains(wanted, name) }
	maps.DeleteFunc(totals, func(key costs.Key, _ *costs.Cost) bool {
		return excludes(q.buyers, key.Buyer) || excludes(q.providers, key.Provider) || key.Month < q.from || (q.to != "" && key.Month > q.to)
	})
	return totals
}

func list(ctx context.Context, hub client.Reader) (histories []*hubv1.ContractHistory, _ error) {
	for next := ""; ; {
		var page hubv1.ContractHistoryList
		if err := hub.List(ctx, &page, client.Limit(pageSize), client.Continue(next)); fleet.IsUnavailable(err) {
			return nil, fmt.Errorf("reading what was bought: %s", fleet.WhyUnavailable(err, "contracthistories", "hub"))
		} else if err != nil {
			return nil, fmt.Errorf("listing the ContractHistories: %w", err)
		}
		for i := range page.Items {
			histories = append(histories, &page.Items[i])
		}
		if next = page.Continue; next == "" {
			return histories, nil
		}
	}
}
