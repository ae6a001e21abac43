package chaos

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/hubward/hubward/e2e/chaos/internal/history"
)

// sayf prints a line, after the seconds since the run began.
func (r *run) sayf(format string, args ...any) { r.print(time.Now(), fmt.Sprintf(format, args...)) }

func (r *run) print(at time.Time, line string) {
	fmt.Fprintf(r.Out, "%s %6.1fs  %s\n", at.Format(time.TimeOnly), at.Sub(r.began).Seconds(), line)
}

func (r *run) violate(rule history.Rule, format string, args ...any) {
	r.report(history.Violation{At: time.Now(), Rule: rule, Message: fmt.Sprintf(format, args...)})
}

func (r *run) report(v history.Violation) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.violations = append(r.violations, v)
	r.print(v.At, fmt.Sprintf("VIOLATION %s: %s", v.Rule, v.Message))
	_ = r.saveResult(nil) // The save at the end reports a failure.
}

// savedResult is the content of result.json.
type savedResult struct {
	Seed       uint64              `json:"seed"`
	Command    string              `json:"command"`
	Faults     []kind              `json:"faults"`
	Violations []history.Violation `json:"violations"`
	Error      string              `json:"error,omitempty"`
}

// saveResult writes result.json beside the logs. It is called at the start and at
// each violation too, so a run that is killed leaves one. The caller holds mu.
func (r *run) saveResult(failure error) error {
	result := savedResult{
		Seed:       r.Seed,
		Command:    fmt.Sprintf("go run -C e2e ./cmd/chaos -seed %d -faults %d -clusters %d", r.Seed, r.Faults, r.Clusters),
		Faults:     append([]kind{}, r.struck...),
		Violations: append([]history.Violation{}, r.violations...),
	}
	if failure != nil {
		result.Error = failure.Error()
	}
	return save(r.lab.Dir, "result.json", result)
}

func save[T any](dir, name string, content T) error {
	data, err := json.MarshalIndent(content, "", " ")
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, name), append(data, '\n'), 0o644)
}

// evaluate checks the histories, saves them, and says how much they had in them.
func (r *run) evaluate() error {
	var (
		all                               []history.Policy
		edits, changes, claims, rollbacks int
		prunings, moves, failovers        int
	)
	for _, s := range r.subjects {
		s.mu.Lock()
		h := s.history
		if s.picks {
			h.Picks = new(*h.Picks)
			h.Picks.Outages = r.outages.list()
		}
		s.mu.Unlock()
		for _, v := range h.Check() {
			r.report(v)
		}
		all = append(all, h)
		edits += len(slices.DeleteFunc(slices.Clone(h.Versions[1:]), func(v history.Version) bool { return v.Restored }))
		rollbacks += len(slices.DeleteFunc(slices.Clone(h.Cursors), func(c history.Cursor) bool { return !c.RolledBack }))
		changes, claims = changes+len(h.Sightings)+len(h.Parts), claims+len(h.Claims)
		prunings += len(slices.DeleteFunc(slices.Clone(h.Parts), func(seen history.Sighting) bool { return seen.Serial != 0 }))
		if s.picks {
			moves += len(h.Moves())
			failovers += len(slices.DeleteFunc(h.Moves(), func(m history.Move) bool { return m.Deselected }))
		}
	}

	kinds := map[kind]int{}
	for _, k := range r.struck {
		kinds[k]++
	}
	r.sayf("faults: %s", list(kinds))
	r.sayf("checked %d changes and %d Ready statuses, over %d edits, %d rollbacks and %d renewed certificates", changes, claims, edits, rollbacks, r.certificates.Load())
	r.sayf("checked %d pruned objects, and %d moves of which %d were failovers; the repository refused %d requests, and nodes lost both copies of their records %d times",
		prunings, moves, failovers, r.repository.refused.Load(), r.lostBackups.Load())

	err := errors.Join(save(r.lab.Dir, "history.json", all), r.evaluateMarket())
	if changes == 0 || claims == 0 || prunings == 0 || r.certificates.Load() == 0 {
		err = errors.Join(err, errors.New("the run saw too little to evaluate"))
	}
	return err
}

// evaluateMarket is evaluate's part for the market.
func (r *run) evaluateMarket() error {
	r.market.mu.Lock()
	defer r.market.mu.Unlock()
	log := &r.market.log
	for _, v := range log.Check() {
		r.report(v)
	}
	var bought, gone, resizes int
	for _, deal := range log.Deals {
		if !deal.HandedOver.IsZero() {
			bought++
		}
		if !deal.HandedOver.IsZero() && !deal.Gone.IsZero() {
			gone++
		}
	}
	sizes := map[string]int64{}
	for _, sale := range log.Sales {
		if was, is := sizes[sale.Contract], sale.Size.MilliCPU; was != 0 && is != 0 && was != is {
			resizes++
		}
		sizes[sale.Contract] = sale.Size.MilliCPU
	}
	r.sayf("checked %d contracts, %d resizes and %d deleted namespaces, over %d edits of Solvers", bought, resizes, gone, r.market.edits.Load())

	err := save(r.lab.Dir, "market.json", log)
	if gone == 0 || r.market.edits.Load() == 0 {
		err = errors.Join(err, errors.New("the run saw too little of the market to evaluate"))
	}
	return err
}

func list[K ~string](counts map[K]int) string {
	var items []string
	for _, key := range slices.Sorted(maps.Keys(counts)) {
		items = append(items, fmt.Sprint(key, " ", counts[key]))
	}
	return strings.Join(items, ", ")
}
