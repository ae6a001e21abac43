package bench

import (
	"fmt"
	"slices"
	"strings"

	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

// sprintf groups thousands.
var sprintf = message.NewPrinter(language.English).Sprintf

// String returns the figures as Markdown, and then each process's share of the CPU time, which the page leaves out.
func (r Results) String() string { return r.figures() + r.profileTable() }

// figures returns the page's table, which has no rows for a run that is missing.
func (r Results) figures() string {
	return "These figures are from " + r.Machine + ", which the API servers, Hubward and the benchmark share.\n\n" +
		table(slices.Concat([][]string{{"Measurement", "Result", "Target"}}, r.fleetRows(), r.scaleRows(), r.nodesRows())...)
}

func table(rows ...[]string) string {
	var out strings.Builder
	for _, row := range slices.Insert(rows, 1, slices.Repeat([]string{"---"}, len(rows[0]))) {
		fmt.Fprintf(&out, "| %s |\n", strings.Join(row, " | "))
	}
	return out.String()
}

func target(text string, met bool) string {
	if met {
		return text + ": met"
	}
	return text + ": **missed**"
}

// group returns the row that names the run which the next rows are from.
func group(format string, args ...any) []string {
	return []string{"**" + sprintf(format, args...) + "**", "", ""}
}

func (r Results) fleetRows() [][]string {
	f := r.Fleet
	if f == nil {
		return nil
	}
	timed := func(name string, seconds, most float64) []string {
		return []string{name, sprintf("%.0f ms, %.1fx the baseline", 1000*seconds, seconds/f.Floor), target(sprintf("%gx", most), seconds <= most*f.Floor)}
	}
	rows := [][]string{
		group("%d real spokes", f.Spokes),
		{"The baseline for one policy, and for a burst", sprintf("%.0f ms, %.0f pairs/s", 1000*f.Floor, f.FloorRate), ""},
		timed("A new policy is on every cluster", f.Deliver, 2),
		timed("It is Ready on the hub", f.Ready, 4.5),
		timed("A deleted or edited object is repaired", f.Drift, 4),
		{sprintf("A burst of %d policies", f.Burst), sprintf("%.0f pairs/s, %.2f of the baseline", f.Rate, f.Rate/f.FloorRate), target("0.6", f.Rate >= 0.6*f.FloorRate)},
		{"Hub writes for each pair in that burst", sprintf("%.2f", f.WritesPerPair), target("0.7", f.WritesPerPair <= 0.7)},
		{"Hub writes and spoke requests while idle", sprintf("%d and %d", f.IdleHubWrites, f.IdleSpokeRequests), target("none", f.IdleHubWrites+f.IdleSpokeRequests == 0)},
		{
			"A spoke's resident (anonymous) memory", sprintf("%.1f (%.1f) MiB", f.Spoke.Resident, f.Spoke.Anonymous),
			target("60 (25) MiB", f.Spoke.Resident <= 60 && f.Spoke.Anonymous <= 25),
		},
		{"A node agent's resident memory", sprintf("%.1f MiB", f.Agent.Resident), target("30 MiB", f.Agent.Resident <= 30)},
		{"The hub's resident memory", sprintf("%.1f MiB", f.Hub.Resident), ""},
	}
	if f.Bundle == 0 {
		return rows
	}
	return append(rows, []string{
		"A bundle's ConfigMap is on every cluster", sprintf("%.0f ms, %.1fx writing it directly", 1000*f.Bundle, f.Bundle/f.BundleFloor),
		target("5x", f.Bundle <= 5*f.BundleFloor),
	}, []string{
		"A chart of 100 objects is Ready on one cluster", sprintf("%.0f ms, %.2fx `helm install` there", 1000*f.Chart, f.Chart/f.HelmInstall),
		target("1.3x", f.Chart <= 1.3*f.HelmInstall),
	})
}

func (r Results) profileTable() string {
	if r.Fleet == nil {
		return ""
	}
	row := func(name string, p Profile) []string {
		cells, total := []string{name}, 0.0
		for _, seconds := range p {
			cells, total = append(cells, sprintf("%.1f", 1000*seconds)), total+seconds
		}
		return append(cells, sprintf("%.1f", 1000*total))
	}
	p := r.Fleet.Profiles
	return "\n" + table(
		slices.Concat([]string{"CPU time, ms"}, partyNames[:], []string{"in all"}),
		row("one policy, until it is on all", p.Deliver), row("until Ready", p.Ready), row("its baseline", p.Floor),
		row("a pair in the burst", p.Burst), row("its baseline", p.FloorBurst),
	)
}

func (r Results) nodesRows() [][]string {
	if len(r.Nodes) == 0 {
		return nil
	}
	rows := [][]string{group("One spoke with simulated nodes")}
	for _, n := range r.Nodes {
		rows = append(rows, []string{
			sprintf("%d nodes, %d pods", n.Nodes, n.Pods),
			sprintf("Ready %.1f s after its start and %.1f s after an edit, %.0f MiB (%.0f at the peak), %.0f%% of a core as pods arrive",
				n.Start.Seconds, n.Edit.Seconds, n.Spoke.Resident, n.Spoke.Peak, n.Churn.percent()), "",
		})
	}
	return rows
}
