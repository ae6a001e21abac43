package kernel

import (
	"cmp"
	"errors"
	"io/fs"
	"log/slog"
	"maps"
	"slices"
	"strings"

	"github.com/hubward/hubward/internal/tuned"
	"github.com/hubward/hubward/node/task"
)

// State has, by file, what is needed to keep a setting and to undo it. It is valid for one boot.
type State map[string]*FileState

// FileState is the State of one file.
type FileState struct {
	// Owner is the first owner of the last Want for the file.
	Owner string `json:"owner"`

	// Original is what the file held before, and Touched says that it may have
	// been written since.
	Original string `json:"original"`
	Touched  bool   `json:"touched,omitempty"`

	// Applied is the operator and value that were last applied, and Observed is what was read back.
	Applied  string `json:"applied,omitempty"`
	Observed string `json:"settled,omitempty"`

	// OverwrittenBy is the file whose write has undone the last one to this file.
	OverwrittenBy string `json:"overwrittenBy,omitempty"`

	rejection rejection
}

// rejection is the kernel's error for a value. The write is repeated after wait more Syncs.
type rejection struct {
	value    string
	err      error
	failures int32
	wait     int
}

var rejectionBackoff = task.Backoff[int]{First: 1, Max: 64}

// write backs off from a value that the kernel rejects, because each attempt can load a module or add a
// line to the kernel's log.
func (e *FileState) write(files Files, file, value string) error {
	r := &e.rejection
	if r.err == nil || r.value != value {
		*r = rejection{value: value}
	}
	if r.wait--; r.wait <= 0 {
		r.err = files.Write(file, value)
		r.failures++
		r.wait = rejectionBackoff.Delay(r.failures)
		// The value is not logged, because some sysctls are keys.
		slog.Debug("Wrote a kernel setting", "file", file, "entry", e.Owner, "isOriginal", value == e.Original, "error", r.err)
	}
	return r.err
}

// target is the value to write for a want. If the want is a bound, such as >100, and the original
// satisfies it, that is the original.
func (e *FileState) target(w Want) string {
	if w.Operator != tuned.Exactly && w.SatisfiedBy(e.Original) {
		return e.Original
	}
	return w.Value
}

// isInEffect reports whether a file with this value needs no write.
func (e *FileState) isInEffect(w Want, value string) bool {
	if e.Applied == w.id() {
		return value == e.Observed || w.SatisfiedBy(value)
	}
	return tuned.SameValue(value, e.target(w))
}

// Originals returns what each file would get back.
func (s State) Originals() map[string]string {
	originals := map[string]string{}
	for file, tracked := range s {
		originals[file] = tracked.Original
	}
	return originals
}

// SetOriginal changes what a file gets back once nobody wants it.
func (s State) SetOriginal(file, value, owner string) {
	if s[file] == nil {
		s[file] = &FileState{Owner: owner}
	}
	s[file].Original, s[file].Touched = value, true
}

// touch notes that a file is about to be written, and so is its counterpart.
func (s State) touch(files Files, file string) {
	s[file].Touched = true
	other := tuned.Counterpart(file)
	if other == "" {
		return
	}
	if s[other] != nil {
		s[other].Touched = true
	} else if value, err := files.Read(other); err == nil {
		s[other] = &FileState{Owner: s[file].Owner, Original: value, Touched: true}
	}
}

// release puts back, and forgets, the files that are not wanted. wanted has the others, by their identity.
func (s State) release(files Files, wanted map[string]string, harmful Harmful) []Problem {
	var problems []Problem
	for _, file := range slices.SortedFunc(maps.Keys(s), func(a, b string) int { return cmp.Or(s.rank(a)-s.rank(b), cmp.Compare(a, b)) }) {
		tracked, heir := s[file], wanted[files.Identity(file)]
		if tracked.OverwrittenBy != "" && wanted[files.Identity(tracked.OverwrittenBy)] == "" {
			tracked.Applied, tracked.OverwrittenBy = "", ""
		}
		if heir == file || wanted[tuned.Counterpart(file)] != "" {
			continue
		}
		if heir != "" {
			s.handOver(file, heir)
			continue
		}
		if err := tracked.restore(files, file, harmful); err != nil {
			setting := tuned.Setting{File: file, Operator: tuned.Exactly, Value: tracked.Original}
			problems = append(problems, Problem{Want: Want{Setting: setting, Owners: []string{tracked.Owner}}, Kind: NotRestored, Err: err})
			continue
		}
		delete(s, file)
	}
	return problems
}

// rank orders the files for restoring. A write for all interfaces can move the setting of each, and a 0
// would wipe out its counterpart's original, so both go first.
func (s State) rank(file string) int {
	switch {
	case strings.Contains(file, "/conf/all/") || strings.Contains(file, "/conf/default/") || file == tuned.SysctlDir+"net/ipv4/ip_forward":
		return 0
	case s[file].Original == "0":
		return 1
	default:
		return 2
	}
}

// handOver moves a file's original to another name of the same value.
func (s State) handOver(file, heir string) {
	if s[heir] == nil || !s[heir].Touched {
		s[heir] = s[file]
	}
	s[heir].Applied = ""
	delete(s, file)
}

func (e *FileState) restore(files Files, file string, harmful Harmful) error {
	if !e.Touched {
		return nil
	}
	value, err := files.Read(file)
	if errors.Is(err, fs.ErrNotExist) || err == nil && value == e.Original {
		return nil
	}
	if harmful(file, value, e.Original) {
		slog.Info("Leaving a withdrawn value in place, since the node relies on it", "file", file, "entry", e.Owner, "value", value, "original", e.Original)
		return nil
	}
	err = e.write(files, file, e.Original)
	if e.Original == "0" && tuned.Counterpart(file) != "" {
		return nil // the kernel may refuse a 0, but sets it along with the counterpart
	}
	return err
}
