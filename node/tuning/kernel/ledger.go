package kernel

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"math/bits"
	"slices"

	"github.com/hubward/hubward/internal/tuned"
)

// Ledger notes, by file, what must be known to keep a setting and to undo it.
// It holds for one boot.
type Ledger map[string]*Entry

// Entry is what a Ledger knows about one file.
type Entry struct {
	// Owner is that of the last Want for the file.
	Owner string `json:"owner"`

	// Original is what the file held before, and Touched says that it may have
	// been written since.
	Original string `json:"original"`
	Touched  bool   `json:"touched,omitempty"`

	// Applied is the operator and value last put in effect, and Settled what
	// the kernel made of them.
	Applied string `json:"applied,omitempty"`
	Settled string `json:"settled,omitempty"`

	refusal refusal
}

// refusal is the kernel's answer to a value, for as long as it stays the same.
type refusal struct {
	value  string
	err    error
	passes uint
}

// maxPause is the most passes between two writes of a refused value.
const maxPause = 64

// write offers a refused value ever more rarely, since each attempt can load a
// module or add a line to the kernel's log.
func (e *Entry) write(files Files, file, value string) error {
	r := &e.refusal
	if r.err == nil || r.value != value {
		*r = refusal{value: value}
	}
	if r.passes++; bits.OnesCount(r.passes) == 1 || r.passes%maxPause == 0 {
		r.err = files.Write(file, value)
	}
	return r.err
}

// target is the value to write for a want. A bound that the original meets asks
// for the original.
func (e *Entry) target(w Want) string {
	if w.Operator != tuned.Exactly && w.SatisfiedBy(e.Original) {
		return e.Original
	}
	return w.Value
}

// holds reports whether a file with this value needs no write.
func (e *Entry) holds(w Want, value string) bool {
	if e.Applied == w.id() {
		return value == e.Settled || w.SatisfiedBy(value)
	}
	return tuned.SameValue(value, e.target(w))
}

// Originals returns what each file would get back.
func (l Ledger) Originals() map[string]string {
	originals := map[string]string{}
	for file, entry := range l {
		originals[file] = entry.Original
	}
	return originals
}

// SetOriginal changes what a file gets back once nobody wants it.
func (l Ledger) SetOriginal(file, value, owner string) {
	if l[file] == nil {
		l[file] = &Entry{Owner: owner}
	}
	l[file].Original, l[file].Touched = value, true
}

// touch notes that a file is about to be written, and so is its counterpart.
func (l Ledger) touch(files Files, file string) {
	l[file].Touched = true
	other := tuned.Counterpart(file)
	if other == "" {
		return
	}
	if l[other] != nil {
		l[other].Touched = true
	} else if value, err := files.Read(other); err == nil {
		l[other] = &Entry{Owner: l[file].Owner, Original: value, Touched: true}
	}
}

// release puts back, and forgets, the files that are not wanted.
func (l Ledger) release(files Files, wanted map[string]bool) []Problem {
	// Zeroes go first, or one would wipe out its counterpart's original.
	rank := func(file string) int {
		if l[file].Original == "0" {
			return 0
		}
		return 1
	}
	var problems []Problem
	for _, file := range slices.SortedFunc(maps.Keys(l), func(a, b string) int { return cmp.Or(rank(a)-rank(b), cmp.Compare(a, b)) }) {
		if wanted[file] || wanted[tuned.Counterpart(file)] {
			continue
		}
		entry := l[file]
		if err := entry.restore(files, file); err != nil {
			setting := tuned.Setting{File: file, Operator: tuned.Exactly, Value: entry.Original}
			problems = append(problems, Problem{Want: Want{Setting: setting, Owners: []string{entry.Owner}}, Kind: NotRestored, Err: err})
			continue
		}
		delete(l, file)
	}
	return problems
}

func (e *Entry) restore(files Files, file string) error {
	if !e.Touched {
		return nil
	}
	if value, err := files.Read(file); errors.Is(err, fs.ErrNotExist) || err == nil && value == e.Original {
		return nil
	}
	err := e.write(files, file, e.Original)
	if e.Original == "0" && tuned.Counterpart(file) != "" {
		return nil // the kernel may refuse a 0, but sets it along with the counterpart
	}
	return err
}
