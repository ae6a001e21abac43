package manifest

import (
	"slices"
	"strings"

	"github.com/hubward/hubward/internal/text"
)

// Level is how much a finding matters.
type Level string

// The levels.
const (
	// Note reports a difference, or of something to do. Nothing is lost.
	Note Level = "note"
	// Warning reports something that does not carry over.
	Warning Level = "warning"
	// Error reports something to fix before anything is written.
	Error Level = "error"
)

// InvalidSelector refuses a label selector, without the values that a parser would quote.
const InvalidSelector = "needs valid label keys and values, and In or NotIn with values, or Exists or DoesNotExist with none"

const maxLineBytes = 4096

// Finding is one message about the input. It may quote names and keys, but no
// value that could be a secret.
type Finding struct {
	Level Level

	// File, Object and Path say where, as far as that is known.
	File, Object, Path string

	Message string
}

// String returns one line that is safe for a terminal.
func (f Finding) String() string {
	parts := slices.DeleteFunc([]string{string(f.Level), f.File, f.Object, f.Path, f.Message}, func(s string) bool { return s == "" })
	return text.Line(strings.Join(parts, ": "), maxLineBytes)
}
