package kernel

import (
	"slices"

	"github.com/hubward/hubward/internal/tuned"
)

// Want is a setting for one file, and the names of those who ask for it.
type Want struct {
	tuned.Setting
	Owners []string
}

func (w Want) id() string { return string(w.Operator) + tuned.Compact(w.Value) }

func (w Want) isZero() bool { return tuned.SameValue(w.Value, "0") }

// ProblemKind says what went wrong with a file.
type ProblemKind int

// The kinds of Problem.
const (
	Unreadable ProblemKind = iota
	Rejected
	NotRestored
)

// Problem is a file that does not hold what it should.
type Problem struct {
	Want
	Kind ProblemKind
	Err  error
}

// Repair is a change by someone else that was set back.
type Repair struct {
	File, Found, Restored string
}

// Report is what Apply found.
type Report struct {
	// Values are what each wanted file holds now, unless it has a problem.
	Values map[string]string

	Problems []Problem
	Repairs  []Repair
}

// Merge returns one Want for each file. A later one replaces an earlier one for the same file or its
// counterpart, and keeps both owners if they agree. A 0 is dropped if the counterpart is set, because
// writing that makes the kernel set the 0.
func Merge(wants []Want) []Want {
	last := map[string]int{}
	wants = slices.Clone(wants)
	for i := range wants {
		w := &wants[i]
		if j, seen := last[tuned.Counterpart(w.File)]; seen && !w.isZero() {
			delete(last, wants[j].File)
		} else if seen && !wants[j].isZero() {
			continue
		}
		if j, seen := last[w.File]; seen {
			earlier := wants[j]
			if earlier.id() == w.id() {
				w.Owners = slices.Concat(w.Owners, earlier.Owners)
			} else if earlier.Operator == tuned.Exactly && w.Operator != tuned.Exactly && w.SatisfiedBy(earlier.Value) {
				*w = earlier
			}
		}
		last[w.File] = i
	}
	merged := make([]Want, 0, len(last))
	for i, w := range wants {
		if j, kept := last[w.File]; kept && i == j {
			merged = append(merged, w)
		}
	}
	return merged
}

// Apply writes the wants, which name each file once, and restores every other file of the state. It writes
// only what differs, and nothing new before save has stored the state. The caller stores it again
// afterwards.
func (s State) Apply(files Files, wants []Want, save func() error) (Report, error) {
	wanted := map[string]bool{}
	for _, w := range wants {
		wanted[w.File] = true
	}
	a := applier{state: s, files: files, Report: Report{Values: map[string]string{}, Problems: s.release(files, wanted)}}

	wants, differs := a.recordOriginals(wants)
	if differs {
		if err := save(); err != nil {
			return a.Report, err
		}
		// One write can move other files, as net.ipv4.ip_forward does, hence
		// a second round. What differs even then is the kernel's own form of
		// the value, and writing it again would never end.
		for range 2 {
			wants = slices.DeleteFunc(wants, func(w Want) bool { return !a.write(w) })
		}
		wants = slices.DeleteFunc(wants, func(w Want) bool { return !a.read(w) })
	}
	for _, w := range wants {
		a.recordResult(w)
	}
	return a.Report, nil
}

// applier holds the state of one call of Apply.
type applier struct {
	Report
	state State
	files Files

	// drifted is what was found in files that someone else had changed.
	drifted map[string]string
	written map[string]bool
}

// recordOriginals notes the originals of all files before any is written, and returns the
// wants whose files can be read.
func (a *applier) recordOriginals(wants []Want) (readable []Want, differs bool) {
	a.drifted, a.written = map[string]string{}, map[string]bool{}
	for _, w := range wants {
		if !a.read(w) {
			continue
		}
		readable = append(readable, w)
		value := a.Values[w.File]
		if a.state[w.File] == nil {
			a.state[w.File] = &FileState{Original: value}
		}
		tracked := a.state[w.File]
		tracked.Owner = w.Owners[0]
		if !tracked.Touched && w.SatisfiedBy(value) {
			tracked.Original = value
		}
		if tracked.isInEffect(w, value) {
			continue
		}
		differs = true
		a.state.touch(a.files, w.File)
		if tracked.Applied == w.id() {
			a.drifted[w.File] = value
		}
	}
	return readable, differs
}

func (a *applier) read(w Want) (ok bool) {
	value, err := a.files.Read(w.File)
	if err != nil {
		return a.fail(w, Unreadable, err)
	}
	a.Values[w.File] = value
	return true
}

func (a *applier) write(w Want) (ok bool) {
	if !a.read(w) {
		return false
	}
	tracked := a.state[w.File]
	if tracked.isInEffect(w, a.Values[w.File]) {
		return true
	}
	tracked.Touched, a.written[w.File] = true, true
	if err := tracked.write(a.files, w.File, tracked.target(w)); err != nil {
		return a.fail(w, Rejected, err)
	}
	return true
}

func (a *applier) recordResult(w Want) {
	tracked, value := a.state[w.File], a.Values[w.File]
	if a.written[w.File] || tracked.isInEffect(w, value) {
		tracked.Applied, tracked.Observed, tracked.rejection = w.id(), value, rejection{}
	} else {
		// Someone changed it just now. The next Apply repairs it.
		a.Values[w.File] = tracked.target(w)
	}
	if found, drifted := a.drifted[w.File]; drifted && found != value {
		a.Repairs = append(a.Repairs, Repair{File: w.File, Found: found, Restored: value})
	}
	// The counterpart is 0 now, whatever was applied to it.
	if other := a.state[tuned.Counterpart(w.File)]; other != nil {
		other.Applied, other.Owner = "", tracked.Owner
	}
}

func (a *applier) fail(w Want, kind ProblemKind, err error) (ok bool) {
	delete(a.Values, w.File)
	a.Problems = append(a.Problems, Problem{Want: w, Kind: kind, Err: err})
	return false
}
