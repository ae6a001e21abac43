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

// Merge returns one want for each file. A later one replaces an earlier one for
// the same file, or for its counterpart, and they share it if they agree. A 0
// yields to its counterpart, whose write brings it about.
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

// Apply makes the files hold the wants, which name each file once, and puts
// back all others of the ledger. It writes only what differs, and nothing new
// before save has stored the ledger; the caller stores it again afterwards.
func (l Ledger) Apply(files Files, wants []Want, save func() error) (Report, error) {
	wanted := map[string]bool{}
	for _, w := range wants {
		wanted[w.File] = true
	}
	p := pass{ledger: l, files: files, Report: Report{Values: map[string]string{}, Problems: l.release(files, wanted)}}

	wants, differs := p.survey(wants)
	if differs {
		if err := save(); err != nil {
			return p.Report, err
		}
		// One write can move other files, as net.ipv4.ip_forward does, hence
		// a second round. What differs even then is the kernel's own form of
		// the value, and writing it again would never end.
		for range 2 {
			wants = slices.DeleteFunc(wants, func(w Want) bool { return !p.write(w) })
		}
		wants = slices.DeleteFunc(wants, func(w Want) bool { return !p.read(w) })
	}
	for _, w := range wants {
		p.settle(w)
	}
	return p.Report, nil
}

// pass is one call of Apply.
type pass struct {
	Report
	ledger Ledger
	files  Files

	// drifted is what was found in files that someone else had changed.
	drifted map[string]string
	written map[string]bool
}

// survey notes the originals of all files before any is written, and returns the
// wants whose files can be read.
func (p *pass) survey(wants []Want) (readable []Want, differs bool) {
	p.drifted, p.written = map[string]string{}, map[string]bool{}
	for _, w := range wants {
		if !p.read(w) {
			continue
		}
		readable = append(readable, w)
		value := p.Values[w.File]
		if p.ledger[w.File] == nil {
			p.ledger[w.File] = &Entry{Original: value}
		}
		entry := p.ledger[w.File]
		entry.Owner = w.Owners[0]
		if !entry.Touched && w.SatisfiedBy(value) {
			entry.Original = value
		}
		if entry.holds(w, value) {
			continue
		}
		differs = true
		p.ledger.touch(p.files, w.File)
		if entry.Applied == w.id() {
			p.drifted[w.File] = value
		}
	}
	return readable, differs
}

func (p *pass) read(w Want) (ok bool) {
	value, err := p.files.Read(w.File)
	if err != nil {
		return p.fail(w, Unreadable, err)
	}
	p.Values[w.File] = value
	return true
}

func (p *pass) write(w Want) (ok bool) {
	if !p.read(w) {
		return false
	}
	entry := p.ledger[w.File]
	if entry.holds(w, p.Values[w.File]) {
		return true
	}
	entry.Touched, p.written[w.File] = true, true
	if err := entry.write(p.files, w.File, entry.target(w)); err != nil {
		return p.fail(w, Rejected, err)
	}
	return true
}

func (p *pass) settle(w Want) {
	entry, value := p.ledger[w.File], p.Values[w.File]
	if p.written[w.File] || entry.holds(w, value) {
		entry.Applied, entry.Settled, entry.refusal = w.id(), value, refusal{}
	} else {
		// Someone changed it just now, which the next pass sets back.
		p.Values[w.File] = entry.target(w)
	}
	if found, drifted := p.drifted[w.File]; drifted && found != value {
		p.Repairs = append(p.Repairs, Repair{File: w.File, Found: found, Restored: value})
	}
	// The counterpart is 0 now, whatever was applied to it.
	if other := p.ledger[tuned.Counterpart(w.File)]; other != nil {
		other.Applied, other.Owner = "", entry.Owner
	}
}

func (p *pass) fail(w Want, kind ProblemKind, err error) (ok bool) {
	delete(p.Values, w.File)
	p.Problems = append(p.Problems, Problem{Want: w, Kind: kind, Err: err})
	return false
}
