package nodes

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
)

// weighing is an entry of about so many KiB, which holds one sysctl.
func weighing(name, sysctl string, kib int) *spokev1.NodeEntry {
	entry := entryOf(name, strings.Join([]string{name, sysctl, strings.Repeat("+", kib)}, "/"))
	entry.Sysctls[sysctl] = spokev1.SysctlValue(strings.Repeat("1", kib<<10))
	return entry
}

func TestANodeGetsTheChangesThatFit(t *testing.T) {
	type entries = []*spokev1.NodeEntry
	a600, a300, z600, z300 := weighing("a", "a", 600), weighing("a", "a", 300), weighing("z", "z", 600), weighing("z", "z", 300)
	small, huge := weighing("small", "small", 1), weighing("z", "z", 1200)
	for name, tc := range map[string]struct {
		has, neighbourHas, wanted, gets entries
		failed                          []string
	}{
		"all fit":                              {wanted: entries{a600, z300}, gets: entries{a600, z300}},
		"a newcomer displaces nothing":         {has: entries{z600}, wanted: entries{a600, small, z600}, gets: entries{small, z600}, failed: []string{"a"}},
		"an edit that outgrows the room":       {has: entries{a300, z600}, wanted: entries{a600, z600}, gets: entries{a300, z600}, failed: []string{"a"}},
		"an edit goes before a newcomer":       {has: entries{z300}, wanted: entries{a600, z600}, gets: entries{z600}, failed: []string{"a"}},
		"a deletion frees its room at once":    {has: entries{z600}, wanted: entries{a600}, gets: entries{a600}},
		"a new node gets what the others do":   {neighbourHas: entries{z600}, wanted: entries{a600, z600}, gets: entries{z600}, failed: []string{"a"}},
		"also if that is more than the limit":  {neighbourHas: entries{a600, z600}, wanted: entries{a600, small, z600}, gets: entries{a600, z600}, failed: []string{"small"}},
		"what was already too large stays":     {has: entries{huge}, wanted: entries{small, huge}, gets: entries{huge}, failed: []string{"small"}},
		"and may shrink, though not by enough": {has: entries{huge}, wanted: entries{weighing("z", "z", 1100)}, gets: entries{weighing("z", "z", 1100)}},
		"a setting stays with its holder if its heir does not fit": {
			has:    entries{weighing("old", "k", 1), z600},
			wanted: entries{weighing("a", "k", 600), weighing("old", "other", 1), z600},
			gets:   entries{weighing("old", "k", 1), z600}, failed: []string{"a"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			m, neighbour, c := node("m"), node("neighbour"), &compilation{}
			for _, entry := range tc.has {
				having(entry, spokev1.StateReady)(m)
			}
			for _, entry := range tc.neighbourHas {
				having(entry, spokev1.StateReady)(neighbour)
			}
			for _, entry := range tc.wanted {
				c.configs = append(c.configs, everywhere(entry, "", []*nodeView{m}))
			}
			c.fit(&view{nodes: []*nodeView{m, neighbour}})

			var got, want, failed []string
			for _, entry := range c.entriesFor(m.Name) {
				got = append(got, entry.Hash)
			}
			for _, entry := range tc.gets {
				want = append(want, entry.Hash)
			}
			for _, cfg := range c.configs {
				if fault := cfg.Shares[m.Name].Fault; fault != nil && fault.State == spokev1.StateFailed {
					failed = append(failed, cfg.source.Name)
				}
			}
			g := NewWithT(t)
			g.Expect(got).To(Equal(want))
			g.Expect(failed).To(Equal(tc.failed))
		})
	}
}

func TestANewConfigGetsRoomInTheAgentsSecretLast(t *testing.T) {
	newcomer, established := entryOf("a", "a"), entryOf("z", "z")
	nodes := []*nodeView{node("m", having(established, spokev1.StateReady))}
	configs := []*config{everywhere(newcomer, "", nodes), everywhere(established, "", nodes)}
	NewWithT(t).Expect(establishedFirst(configs, &view{nodes: nodes})[0].source).To(Equal(established.Source))
}
