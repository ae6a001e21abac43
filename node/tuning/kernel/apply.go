package kernel

import (
	"fmt"
	"slices"

	"github.com/hubward/hubward/internal/tuned"
)

// Want is a setting for one file, and the names of those who ask for it.
type Want struct {
	tuned.Setting
	Owners []string

	// Pattern is what matched File, unless that was spelled out.
	Pattern string

	// FromProfile is false for an entry's own sysctls.
	FromProfile bool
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
	Overwritten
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

// Merge returns one Want for each value. A later one replaces an earlier one for the same value or its
// counterpart, and keeps both owners if they agree. A 0 is dropped if the counterpart is set, because
// writing that makes the kernel set the 0.
func Merge(files Files, wants []Want) []Want {
	last := map[string]int{}
	wants = slices.Clone(wants)
	for i := range wants {
		w := &wants[i]
		if j, seen := last[tuned.Counterpart(w.File)]; seen && !w.isZero() {
			delete(last, wants[j].File)
		} else if seen && !wants[j].isZero() {
			continue
		}
		if j, seen := last[files.Identity(w.File)]; seen {
			earlier := wants[j]
			if earlier.id() == w.id() {
				w.Owners = slices.Concat(w.Owners, earlier.Owners)
			} else if earlier.Operator == tuned.Exactly && w.Operator != tuned.Exactly && w.SatisfiedBy(earlier.Value) {
				*w = earlier
			}
		}
		last[files.Identity(w.File)] = i
	}
	merged := make([]Want, 0, len(last))
	for i, w := range wants {
		if j, kept := last[files.Identity(w.File)]; kept && i == j {
			merged = append(merged, w)
		}
	}
	return merged
}

// Harmful reports whether the node would suffer if a file went from one value to another.
type Harmful func(file, from, to string) bool

// Apply writes the wants, which name each value once, and restores every other file of the state unless that
// is harmful. It writes only what differs, and nothing new before save has stored the state. The caller
// stores it again afterwards.
func (s State) Apply(files Files, wants []Want, harmful Harmful, save func() error) (Report, error) {
	wanted := map[string]string{}
	for _, w := range wants {
		wanted[files.Identity(w.File)] = w.File
	}
	a := applier{state: s, files: files, Report: Report{Values: map[string]string{}, Problems: s.release(files, wanted, harmful)}}

	wants, differs := a.recordOriginals(wants)
	if differs {
		if err := save(); err != nil {
			return a.Report, err
		}
		// One write can move other files, as net.ipv4.ip_forward does, hence
		// a second round. What differs even then is the kernel's own form of
		// the value, or another file's value, and writing it again would never end.
		wants = slices.DeleteFunc(wants, func(w Want) bool { return !a.write(w) })
		a.took = map[string]string{}
		wants = slices.DeleteFunc(wants, func(w Want) bool { return !a.write(w) })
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

	// took is what the files of the second round held right after they were written.
	took map[string]string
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
	tracked.Touched, tracked.OverwrittenBy, a.written[w.File] = true, "", true
	if err := tracked.write(a.files, w.File, tracked.target(w)); err != nil {
		return a.fail(w, Rejected, err)
	}
	if a.took != nil {
		a.noteOverwritten(w.File)
	}
	return true
}

// noteOverwritten finds the files that a write has moved again. They are one value with the written file,
// although no table says so.
func (a *applier) noteOverwritten(written string) {
	for file, took := range a.took {
		if value, err := a.files.Read(file); err == nil && value != took {
			a.state[file].OverwrittenBy = written
			delete(a.took, file)
		}
	}
	if value, err := a.files.Read(written); err == nil {
		a.took[written] = value
	}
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
	if w.SatisfiedBy(value) {
		tracked.OverwrittenBy = ""
	} else if tracked.OverwrittenBy != "" {
		a.fail(w, Overwritten, fmt.Errorf("it is one value with %s in the kernel", tuned.Name(tracked.OverwrittenBy)))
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
