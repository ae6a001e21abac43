package bench

import "slices"

// Four times the policies may take maxGrowth times the CPU.
var fewPolicies, manyPolicies = ScaleSize{Clusters: 50, Policies: 1000}, ScaleSize{Clusters: 50, Policies: 4000}

const maxGrowth = 4.4

// scaleRows has a row for each figure of the Headline size, and then one row for each other run.
func (r Results) scaleRows() [][]string {
	var headline, sizes, scenarios [][]string
	cpu := map[ScaleSize]float64{}
	for _, s := range r.Scale {
		switch cpu[s.ScaleSize] = s.Load.CPUSeconds; {
		case s.ScaleSize == Headline && s.TimedOut == "":
			headline = headlineRows(s)
		case s.Scenario == Plain:
			sizes = append(sizes, s.row())
		default:
			scenarios = append(scenarios, s.row())
		}
	}
	if few, many := cpu[fewPolicies], cpu[manyPolicies]; few > 0 && many > 0 {
		sizes = append(sizes, []string{
			sprintf("The hub's CPU for %d policies, against %d", manyPolicies.Policies, fewPolicies.Policies),
			sprintf("%.1f s against %.1f s, %.2fx", many, few, many/few), target(sprintf("%.1fx", maxGrowth), many <= maxGrowth*few),
		})
	}
	if len(sizes) > 0 {
		sizes = slices.Insert(sizes, 0, group("The hub at other simulated sizes"))
	}
	if len(scenarios) > 0 {
		scenarios = slices.Insert(scenarios, 0, group("The hub in other simulated fleets"))
	}
	return slices.Concat(headline, sizes, scenarios)
}

func headlineRows(s ScaleResult) [][]string {
	return [][]string{
		group("%d simulated spokes, %d policies", s.Clusters, s.Policies),
		{"One more policy reaches every spoke", sprintf("%.2f s", s.Fanout), target("1 s", s.Fanout <= 1)},
		{"It is Ready on the hub", sprintf("%.1f s", s.Ready), target("8 s", s.Ready <= 8)},
		{"The hub's peak memory", sprintf("%.0f MiB", s.Hub.Peak), target("250 MiB", s.Hub.Peak <= 250)},
		{"Storage on the hub for each pair", sprintf("%.0f bytes", s.BytesPerPair), target("100 bytes", s.BytesPerPair <= 100)},
		{"Resync after the hub is killed", sprintf("%.1f s, with %d objects sent again", s.Resync, s.Resent), target("20 s, with none", s.Resync <= 20 && s.Resent == 0)},
		{"The hub's CPU while idle", sprintf("%.1f%% of a core", s.Idle.percent()), target("3%", s.Idle.percent() <= 3)},
		{"All clusters enrol at once", sprintf("%.0f s, with %d failures", s.Connect, s.Warned), target("no failure", s.Warned == 0)},
	}
}

// row has the figures that the run has measured.
func (r ScaleResult) row() []string {
	name := sprintf("%d clusters, %d policies", r.Clusters, r.Policies)
	switch r.Scenario {
	case Mixed:
		name += " with stages, overrides, Secrets and failures"
	case Chart:
		name = sprintf("%d clusters, one chart of %d MiB", r.Clusters, chartMebibytes)
	case Replicas:
		name += sprintf(", %d replicas", r.replicas())
	case Plain:
	}
	var figures measured
	add := figures.add
	add("placed in %.0f s", r.Load.Seconds)
	add("one more policy received in %.2f s", r.Fanout)
	add("in its final state in %.1f s", r.Ready)
	add("resync in %.1f s", r.Resync)
	add("a new Secret rolled out in %.1f s", r.Rotate.Seconds)
	add("withdrawals in %.1f s", r.Withdraw.Seconds)
	add("%.0f MiB", r.Hub.Peak)
	if r.Scenario != Chart {
		add("%.0f bytes a pair", r.BytesPerPair)
	}
	return []string{name, figures.cell(r.Progress), r.targets()}
}

// targets counts the memory of a run that timed out as a miss, since its peak may have been still to come.
func (r ScaleResult) targets() string {
	memory := func(most float64) string {
		return target(sprintf("%.0f MiB", most), r.TimedOut == "" && r.Hub.Peak <= most)
	}
	timed := func(what string, seconds, most float64) string {
		return target(sprintf("%s in %.0f s", what, most), seconds > 0 && seconds <= most)
	}
	switch r.ScaleSize {
	case ScaleSize{Clusters: 5000, Policies: 100}:
		return timed("resync", r.Resync, 25) + "; " + memory(1000)
	case ScaleSize{Clusters: 10_000, Policies: 100}:
		return timed("received", r.Fanout, 2) + "; " + memory(2048)
	case ScaleSize{Clusters: Headline.Clusters, Policies: Headline.Policies, Scenario: Mixed}:
		return target("100 bytes", r.BytesPerPair > 0 && r.BytesPerPair <= 100)
	default:
		return ""
	}
}
