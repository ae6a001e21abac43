package bench

import (
	"fmt"
	"slices"
	"strings"

	"golang.org/x/text/language"
	"golang.org/x/text/message"
	"k8s.io/utils/ptr"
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

// fleetRows leaves out what the run has not measured. The baselines come last, and a figure that
// lacks its own has no target.
func (r Results) fleetRows() [][]string {
	f := r.Fleet
	if f == nil {
		return nil
	}
	rows := [][]string{group("%d real spokes", f.Spokes)}
	add := func(measured bool, name, result, target string) {
		if measured {
			rows = append(rows, []string{name, result, target})
		}
	}
	timed := func(name string, seconds, floor float64, ratio string, most float64) {
		took := sprintf("%.0f ms", 1000*seconds)
		add(seconds > 0 && floor == 0, name, took, "")
		add(seconds > 0 && floor > 0, name, took+", "+sprintf(ratio, seconds/floor), target(sprintf("%gx", most), seconds <= most*floor))
	}
	add(f.FloorRate > 0, "The baseline for one policy, and for a burst", sprintf("%.0f ms, %.0f pairs/s", 1000*f.Floor, f.FloorRate), "")
	timed("A new policy is on every cluster", f.Deliver, f.Floor, "%.1fx the baseline", 2)
	timed("It is Ready on the hub", f.Ready, f.Floor, "%.1fx the baseline", 4.5)
	timed("A deleted or edited object is repaired", f.Drift, f.Floor, "%.1fx the baseline", 4)
	burst, rate := sprintf("A burst of %d policies", f.Burst), sprintf("%.0f pairs/s", f.Rate)
	add(f.Rate > 0 && f.FloorRate == 0, burst, rate, "")
	add(f.Rate > 0 && f.FloorRate > 0, burst, sprintf("%s, %.2f of the baseline", rate, f.Rate/f.FloorRate), target("0.6", f.Rate >= 0.6*f.FloorRate))
	add(f.WritesPerPair > 0, "Hub writes for each pair in that burst", sprintf("%.2f", f.WritesPerPair), target("0.7", f.WritesPerPair <= 0.7))
	writes, requests := ptr.Deref(f.IdleHubWrites, 0), ptr.Deref(f.IdleSpokeRequests, 0)
	add(f.IdleHubWrites != nil, "Hub writes and spoke requests while idle", sprintf("%d and %d", writes, requests), target("none", writes+requests == 0))
	add(f.Spoke.Resident > 0, "A spoke's resident (anonymous) memory", sprintf("%.1f (%.1f) MiB", f.Spoke.Resident, f.Spoke.Anonymous),
		target("60 (25) MiB", f.Spoke.Resident <= 60 && f.Spoke.Anonymous <= 25))
	add(f.Agent.Resident > 0, "A node agent's resident memory", sprintf("%.1f MiB", f.Agent.Resident), target("30 MiB", f.Agent.Resident <= 30))
	add(f.Hub.Resident > 0, "The hub's resident memory", sprintf("%.1f MiB", f.Hub.Resident), "")
	timed("A bundle's ConfigMap is on every cluster", f.Bundle, f.BundleFloor, "%.1fx writing it directly", 5)
	timed("A chart of 100 objects is Ready on one cluster", f.Chart, f.HelmInstall, "%.2fx `helm install` there", 1.3)
	add(f.TimedOut != "", "The rest of the run", f.note(), "")
	return rows
}

func (p Progress) note() string { return "**timed out** while " + p.TimedOut }

// measured lists the figures of a run that fits in one row.
type measured []string

// add leaves out a figure that is zero.
func (m *measured) add(format string, value float64, more ...any) {
	if value > 0 {
		*m = append(*m, sprintf(format, append([]any{value}, more...)...))
	}
}

func (m *measured) cell(p Progress) string {
	if p.TimedOut != "" {
		*m = append(*m, p.note())
	}
	return strings.Join(*m, ", ")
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
		row("one bundle, until its ConfigMap is on all", p.Bundle), row("its baseline", p.FloorBundle),
	)
}

func (r Results) nodesRows() [][]string {
	if len(r.Nodes) == 0 {
		return nil
	}
	rows := [][]string{group("One spoke with simulated nodes")}
	for _, n := range r.Nodes {
		var figures measured
		if n.Edit.Seconds > 0 {
			figures.add("Ready %.1f s after its start and %.1f s after an edit", n.Start.Seconds, n.Edit.Seconds)
		} else {
			figures.add("Ready %.1f s after its start", n.Start.Seconds)
		}
		figures.add("%.0f MiB (%.0f at the peak)", n.Spoke.Resident, n.Spoke.Peak)
		if n.Churn.Seconds > 0 {
			figures = append(figures, sprintf("%.0f%% of a core as pods arrive", n.Churn.percent()))
		}
		var peak string
		if n.Nodes == 1000 {
			peak = target("200 MiB at the peak", n.TimedOut == "" && n.Spoke.Peak <= 200)
		}
		rows = append(rows, []string{sprintf("%d nodes, %d pods", n.Nodes, n.Pods), figures.cell(n.Progress), peak})
	}
	return rows
}
