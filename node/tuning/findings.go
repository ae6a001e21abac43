package tuning

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/hubward/hubward/api/reasons"
	"github.com/hubward/hubward/internal/tuned"
	"github.com/hubward/hubward/node/host"
	"github.com/hubward/hubward/node/tuning/driver"
	"github.com/hubward/hubward/node/tuning/kernel"
)

const rebootAdvice = ": reboot the node when it suits you, as Hubward never does"

// addOverridden reports each user's setting that another one overrides. That is intended, unless both are
// of the same rank, and only the node could tell that they are one value.
func (r *report) addOverridden(files kernel.Files, asked, merged []kernel.Want) {
	winners := map[string]kernel.Want{}
	for _, w := range merged {
		winners[files.Identity(w.File)] = w
	}
	for _, w := range asked {
		winner, sameValue := winners[files.Identity(w.File)]
		value := winner.Value
		if !sameValue {
			winner, value = winners[tuned.Counterpart(w.File)], "0"
		}
		if w.Stock || w.SatisfiedBy(value) {
			continue
		}
		message := fmt.Sprintf("%s is not set to %s, as Tuning %s sets %s to %s",
			tuned.Name(w.File), w.Value, winner.Owners[0], tuned.Name(cmp.Or(winner.Pattern, winner.File)), winner.Value)
		isOwn := w.FromProfile == winner.FromProfile && slices.Contains(winner.Owners, w.Owners[0])
		switch {
		case isOwn && w.Pattern != "": // It is an exception to the pattern.
		case !w.FromProfile && (w.Pattern == "") == (winner.Pattern == ""), isOwn && w.Layer == winner.Layer && sameValue && w.File != winner.File:
			r.fail(w.Owners, reasons.Conflict, "%s: give both one value", message)
		default:
			r.note(w.Owners, "%s", message)
		}
	}
}

// addApplied reports the results of writing the kernel's files.
func (r *report) addApplied(wants []kernel.Want, applied kernel.Report, atBoot hostSysctls) {
	for _, w := range wants {
		value, inEffect := applied.Values[w.File]
		if !inEffect {
			continue
		}
		name, value := tuned.Name(w.File), tuned.Compact(value)
		if !w.SatisfiedBy(value) {
			r.addDifference(w, value)
		}
		if line, found := atBoot.find(w.File); found && tuned.SameValue(line.Value, value) {
			r.note(w.Owners, "%s also sets %s to %s, which holds", line.source, name, value)
		} else if found {
			r.note(w.Owners, "%s sets %s to %s, but this Tuning's %s holds", line.source, name, line.Value, value)
		}
	}

	lacking := map[string][]string{}
	for _, p := range applied.Problems {
		if p.Pattern != "" && host.IsAbsent(p.Err) {
			continue // The interface or the device has just gone.
		}
		if !p.Stock || !host.IsAbsent(p.Err) {
			r.addProblem(p)
			continue
		}
		for _, owner := range p.Owners {
			lacking[owner] = append(lacking[owner], tuned.Name(p.File))
		}
	}
	for _, owner := range slices.Sorted(maps.Keys(lacking)) {
		r.note([]string{owner}, "stock profiles set what this kernel lacks: %s", strings.Join(lacking[owner], ", "))
	}

	for _, repair := range applied.Repairs {
		r.repairs = append(r.repairs, fmt.Sprintf("%s was changed to %.60q, and is set back to %.60q",
			tuned.Name(repair.File), tuned.Compact(repair.Found), tuned.Compact(repair.Restored)))
	}
}

// addDifference handles a write that succeeded but left another value. That is a note if the kernel only
// reformatted the value, and a failure if it accepted only a part.
func (r *report) addDifference(w kernel.Want, value string) {
	message := fmt.Sprintf("the kernel took %q for %s, and holds %q", w.Value, tuned.Name(w.File), value)
	atLeast := tuned.Setting{Operator: tuned.AtLeast, Value: w.Value}
	switch {
	case !w.Stock && strings.HasPrefix(path.Base(w.File), "nr_hugepages") && !atLeast.SatisfiedBy(value):
		r.fail(w.Owners, reasons.ValueRejected, "%s: ask for fewer huge pages, or reserve them on the kernel's command line", message)
	case !w.Stock && strings.HasPrefix(tuned.Compact(w.Value), value+" "):
		r.fail(w.Owners, reasons.ValueRejected, "%s: remove the rest of the value", message)
	default:
		r.note(w.Owners, "%s", message)
	}
}

func (r *report) addProblem(p kernel.Problem) {
	name := tuned.Name(p.File)
	switch {
	case p.Kind == kernel.NotRestored:
		r.fail(p.Owners, reasons.RestoreFailed, "putting %s back to %q: %v: a reboot resets it", name, p.Value, p.Err)
	case p.Stock:
		r.note(p.Owners, "%s, from a stock profile, is not set: %v", name, p.Err)
	case p.Kind == kernel.Overwritten:
		r.fail(p.Owners, reasons.Conflict, "%s does not hold %q, since %v: remove one of the two", name, p.Value, p.Err)
	case host.IsAbsent(p.Err):
		r.fail(p.Owners, reasons.KeyNotFound, "%s does not exist on this node: correct the key, or load the module that has it", name)
	case p.Kind == kernel.Unreadable:
		r.fail(p.Owners, reasons.KeyUnreadable, "reading %s: %v: only a value that can be read and put back can be set", name, p.Err)
	default:
		r.fail(p.Owners, reasons.ValueRejected, "the kernel refuses %q for %s: %v", p.Value, name, p.Err)
	}
}

// addTuneD reports TuneD's results.
func (r *report) addTuneD(owners []string, status driver.Status) {
	r.repairs = append(r.repairs, status.Repairs...)
	if status.Err != nil {
		r.failWith(owners, reasons.TuneDFailed, status.Err)
	}
	if status.Busy {
		r.wait(owners, reasons.Applying, "TuneD is at work")
	}
	for _, finding := range status.Findings {
		message := fmt.Sprintf("TuneD, [%s]: %s", finding.Plugin, finding.Message)
		switch finding.Level {
		case driver.Failure:
			r.fail(owners, reasons.TuneDFailed, "%s", message)
		case driver.Reboot:
			r.wait(owners, reasons.RebootRequired, message+rebootAdvice)
		case driver.Note:
			r.note(owners, "%s", message)
		}
	}
}
