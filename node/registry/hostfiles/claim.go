// Package hostfiles changes a node's files so that every change can be undone.
//
// A caller passes claims, which say what files or parts of files should contain. The Editor records the
// original on the node before it changes a file, and restores it once nothing claims it. The agent may be
// killed between any two steps.
package hostfiles

import (
	"io/fs"

	"github.com/hubward/hubward/node/host"
)

// Claim is the desired content of one file. With a Setting or a Splice it covers only that part, and the
// rest stays the administrator's.
type Claim struct {
	// Owner is whom failures and changes are reported for.
	Owner string `json:"owner"`

	// Path is the file's path on the node.
	Path string `json:"path"`

	// Mode is the file's mode. Zero leaves that of a shared file as it is.
	Mode fs.FileMode `json:"mode,omitempty"`

	// Reload is true if the runtime sees a change only once it is told to look.
	Reload bool `json:"reload,omitempty"`

	Data    []byte   `json:"data,omitempty"`
	Setting *Setting `json:"setting,omitempty"`
	Splice  *Splice  `json:"splice,omitempty"`
}

// Setting is a part of a JSON object.
type Setting struct {
	// Section, if set, is the key of the inner object that holds Key.
	Section string `json:"section,omitempty"`
	Key     string `json:"key"`

	// Value, if set, is the key's whole value, in JSON. Otherwise the value is a
	// list of strings, which holds Member, if that is set.
	Value  string `json:"value,omitempty"`
	Member string `json:"member,omitempty"`
}

// Splice replaces a piece of a text file. It is applied only to the text that it was computed for, and is
// undone wherever New is found, so New must be unique.
type Splice struct {
	// Base is the host.Digest of that text.
	Base   string `json:"base"`
	Offset int    `json:"offset"`
	Old    string `json:"old"`
	New    string `json:"new"`
}

// Conflicts reports whether two claims cannot both be applied.
func (c Claim) Conflicts(other Claim) bool {
	if c.Path != other.Path {
		return false
	}
	if c.Setting != nil && other.Setting != nil {
		return c.Setting.slot() == other.Setting.slot() && c.Setting.Value != other.Setting.Value
	}
	return c.digest() != other.digest()
}

// slot is the place that a setting takes, whatever its value.
func (s Setting) slot() Setting {
	s.Value = ""
	return s
}

func (c Claim) digest() string {
	c.Owner = ""
	return host.Digest(c)
}
