package bench

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/prometheus/procfs"
)

// The files that Record writes, from the root of the source tree.
const (
	resultsFile = "e2e/bench/results.json"
	pageFile    = "docs/operating/performance.md"
	plotFile    = "docs/images/growth.svg"
)

// Headline is the size that has the most targets.
var Headline = ScaleSize{Clusters: 1000, Policies: 100}

// Results are the figures of any number of runs.
type Results struct {
	Machine string        `json:"machine"`
	Fleet   *FleetResult  `json:"fleet,omitempty"`
	Scale   []ScaleResult `json:"scale,omitempty"`
	Nodes   []NodesResult `json:"nodes,omitempty"`
}

// TimedOut reports whether the time ran out in any of the runs.
func (r Results) TimedOut() bool {
	return (r.Fleet != nil && r.Fleet.TimedOut != "") ||
		slices.ContainsFunc(r.Scale, func(s ScaleResult) bool { return s.TimedOut != "" }) ||
		slices.ContainsFunc(r.Nodes, func(n NodesResult) bool { return n.TimedOut != "" })
}

// Machine describes this one.
func Machine() string {
	model := runtime.GOARCH
	if proc, err := procfs.NewDefaultFS(); err == nil {
		if cpus, err := proc.CPUInfo(); err == nil && len(cpus) > 0 {
			model = cmp.Or(cpus[0].ModelName, model)
		}
	}
	return fmt.Sprintf("%d cores of %s", runtime.NumCPU(), model)
}

// Record merges the results into those of the source tree, where they replace any
// of the same size, and writes the page's table and the plot again.
func (r Results) Record(source string) error {
	all, err := load(source)
	if err != nil {
		return err
	}
	return all.merge(r).write(source)
}

// Draw writes the page's table and the plot from the stored results.
func Draw(source string) error {
	all, err := load(source)
	if err != nil {
		return err
	}
	return all.write(source)
}

func (r Results) write(source string) error {
	files, err := r.files(source)
	if err != nil {
		return err
	}
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(source, name), []byte(content), 0o644); err != nil {
			return err
		}
	}
	return nil
}

func load(source string) (r Results, _ error) {
	data, err := os.ReadFile(filepath.Join(source, resultsFile))
	if errors.Is(err, fs.ErrNotExist) {
		return r, nil
	} else if err != nil {
		return r, err
	}
	if err := json.Unmarshal(data, &r); err != nil {
		return r, fmt.Errorf("reading %s: %w", resultsFile, err)
	}
	return r, nil
}

// merge keeps nothing from another machine, which could not be compared.
func (r Results) merge(newer Results) Results {
	if r.Machine != newer.Machine {
		r = Results{}
	}
	return Results{
		Machine: newer.Machine,
		Fleet:   cmp.Or(newer.Fleet, r.Fleet),
		Scale: union(newer.Scale, r.Scale, func(a, b ScaleResult) int {
			return cmp.Or(cmp.Compare(a.Scenario, b.Scenario), cmp.Compare(a.Policies, b.Policies), cmp.Compare(a.Clusters, b.Clusters))
		}),
		Nodes: union(newer.Nodes, r.Nodes, func(a, b NodesResult) int { return cmp.Compare(a.Nodes, b.Nodes) }),
	}
}

func union[T any](newer, older []T, compare func(a, b T) int) []T {
	all := slices.Concat(newer, older)
	slices.SortStableFunc(all, compare)
	return slices.CompactFunc(all, func(a, b T) bool { return compare(a, b) == 0 })
}

// files returns the content of each file that follows from the results.
func (r Results) files(source string) (map[string]string, error) {
	data, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return nil, err
	}
	old, err := os.ReadFile(filepath.Join(source, pageFile))
	if err != nil {
		return nil, err
	}
	const opening, closing = "<!-- bench -->\n", "<!-- /bench -->"
	before, rest, opened := strings.Cut(string(old), opening)
	_, after, closed := strings.Cut(rest, closing)
	if !opened || !closed {
		return nil, fmt.Errorf("%s lacks %s, or the %s after it", pageFile, strings.TrimSpace(opening), closing)
	}
	page := before + opening + r.String() + closing + after
	return map[string]string{resultsFile: string(data) + "\n", pageFile: page, plotFile: plot(r.plotted())}, nil
}
