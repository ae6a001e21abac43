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

// section is a part of the page. Its text is empty if its run is missing.
type section struct{ name, text string }

func (r Results) sections() []section {
	return []section{
		{"machine", "The figures are from " + r.Machine + ", which the API servers, Hubward and the benchmark share.\n"},
		{"fleet", r.fleetTable()},
		{"profile", r.profileTable()},
		{"scale", r.scaleTable()},
		{"growth", r.growthTable()},
		{"nodes", r.nodesTable()},
	}
}

// String returns the tables, as Markdown.
func (r Results) String() string {
	var all []string
	for _, s := range r.sections() {
		if s.text != "" {
			all = append(all, s.text)
		}
	}
	return strings.Join(all, "\n")
}

func table(rows ...[]string) string {
	if len(rows) == 1 {
		return ""
	}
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

func (r Results) fleetTable() string {
	f := r.Fleet
	if f == nil {
		return ""
	}
	times := func(seconds float64) string {
		return sprintf("%.0f ms, %.1fx the floor", 1000*seconds, seconds/f.Floor)
	}
	return table(
		[]string{sprintf("%d real spokes", f.Spokes), "Hubward", "floor", "target", "OCM"},
		[]string{"one policy, created until it is on all", times(f.Deliver), sprintf("%.0f ms", 1000*f.Floor), target("2x", f.Deliver <= 2*f.Floor), "349 ms"},
		[]string{"the same, until the hub says Ready", times(f.Ready), "", target("6x", f.Ready <= 6*f.Floor), "420 ms"},
		[]string{
			sprintf("%d policies at once, until Ready", f.Burst), sprintf("%.0f pairs/s, %.2f of the floor", f.Rate, f.Rate/f.FloorRate),
			sprintf("%.0f pairs/s", f.FloorRate), target("half", f.Rate >= f.FloorRate/2), "26 pairs/s",
		},
		[]string{"hub writes for each pair, in that burst", sprintf("%.2f", f.WritesPerPair), "", target("0.7", f.WritesPerPair <= 0.7), "4.4"},
		[]string{
			"hub writes and spoke requests while idle", sprintf("%d and %d", f.IdleHubWrites, f.IdleSpokeRequests), "",
			target("0 and 0", f.IdleHubWrites+f.IdleSpokeRequests == 0), "0, and 205 a minute",
		},
		[]string{"a deleted or edited object repaired", times(f.Drift), "", target("4x", f.Drift <= 4*f.Floor), "200 s"},
		[]string{
			"a spoke's memory after the burst, resident (anonymous)", sprintf("%.1f (%.1f) MiB", f.Spoke.Resident, f.Spoke.Anonymous), "",
			target("60 (25)", f.Spoke.Resident <= 60 && f.Spoke.Anonymous <= 25), "100 (27) MiB",
		},
		[]string{"a node agent's, with all those policies", sprintf("%.1f (%.1f) MiB", f.Agent.Resident, f.Agent.Anonymous), "", target("30", f.Agent.Resident <= 30), ""},
		[]string{"the hub's", sprintf("%.1f (%.1f) MiB", f.Hub.Resident, f.Hub.Anonymous), "", "", ""},
	)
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
	return table(
		slices.Concat([]string{"CPU time, ms"}, partyNames[:], []string{"in all"}),
		row("one policy, until it is on all", p.Deliver), row("until Ready", p.Ready), row("its floor", p.Floor),
		row("a pair in the burst", p.Burst), row("its floor", p.FloorBurst),
	)
}

func (r Results) scaleTable() string {
	i := slices.IndexFunc(r.Scale, func(s ScaleResult) bool { return s.ScaleSize == Headline })
	if i < 0 {
		return ""
	}
	s := r.Scale[i]
	return table(
		[]string{sprintf("%d simulated clusters by %d policies", s.Clusters, s.Policies), "Hubward", "target"},
		[]string{"one more policy received by every spoke", sprintf("%.2f s", s.Fanout), target("1 s", s.Fanout <= 1)},
		[]string{"and Ready on the hub", sprintf("%.1f s", s.Ready), target("8 s", s.Ready <= 8)},
		[]string{"the hub's memory, at its peak", sprintf("%.0f MiB", s.Hub.Peak), target("400 MiB", s.Hub.Peak <= 400)},
		[]string{"stored on the hub, for each pair", sprintf("%.0f bytes", s.BytesPerPair), target("100 bytes", s.BytesPerPair <= 100)},
		[]string{
			"hub killed, until every spoke is Connected and in step", sprintf("%.1f s, with %d objects sent again", s.Resync, s.Resent),
			target("20 s, with none", s.Resync <= 20 && s.Resent == 0),
		},
		[]string{"the hub's CPU while idle", sprintf("%.1f%% of a core", s.Idle.percent()), target("3%", s.Idle.percent() <= 3)},
		[]string{
			"all enrol at once, until each has its stream", sprintf("%.0f s; %d failed an attempt", s.Connect, s.Warned),
			target("none fails", s.Warned == 0),
		},
	)
}

// growthTable leaves out what scaleTable has.
func (r Results) growthTable() string {
	rows := [][]string{{
		"simulated clusters by policies", "all Ready", "hub CPU for that", "one more received", "and Ready", "hub memory", "bytes a pair", "resync (sent again)", "idle CPU",
	}}
	for _, s := range r.Scale {
		row := []string{
			sprintf("%d by %d", s.Clusters, s.Policies), sprintf("%.1f s", s.Load.Seconds), sprintf("%.1f s", s.Load.CPUSeconds),
			sprintf("%.2f s", s.Fanout), sprintf("%.1f s", s.Ready), sprintf("%.0f MiB", s.Hub.Peak), sprintf("%.0f", s.BytesPerPair),
			sprintf("%.1f s (%d)", s.Resync, s.Resent), sprintf("%.1f%%", s.Idle.percent()),
		}
		if s.ScaleSize == Headline {
			row = append(row[:3], slices.Repeat([]string{"above"}, len(row)-3)...)
		}
		rows = append(rows, row)
	}
	return table(rows...)
}

func (r Results) nodesTable() string {
	rows := [][]string{{"simulated nodes and pods", "first start until Ready (spoke CPU)", "an edit until Ready (spoke CPU)", "CPU while pods come", "memory (peak)"}}
	cost := func(c Cost) string { return sprintf("%.1f s (%.1f s)", c.Seconds, c.CPUSeconds) }
	for _, n := range r.Nodes {
		rows = append(rows, []string{
			sprintf("%d and %d", n.Nodes, n.Pods), cost(n.Start), cost(n.Edit),
			sprintf("%.1f%% of a core", n.Churn.percent()), sprintf("%.0f (%.0f) MiB", n.Spoke.Resident, n.Spoke.Peak),
		})
	}
	return table(rows...)
}
