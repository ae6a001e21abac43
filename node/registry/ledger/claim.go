// Package ledger changes a node's files so that every change can be undone.
//
// A caller states claims: what files, or parts of files, should hold. The
// ledger notes on the node what was there before it changes anything, and puts
// that back once nothing claims it. It may be stopped between any two steps.
package ledger

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io/fs"
)

// Claim is what one file should hold. With neither Setting nor Splice, it
// claims the whole file; with either, the rest stays the administrator's.
type Claim struct {
	// Owner is whom failures and changes are reported for.
	Owner string `json:"owner"`

	// Path is spelled as the node spells it.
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

// Splice is a piece of a text file. It is made only in the text that it was
// worked out for, and undone wherever New is found, so New must be unmistakable.
type Splice struct {
	// Base is the Digest of that text.
	Base   string `json:"base"`
	Offset int    `json:"offset"`
	Old    string `json:"old"`
	New    string `json:"new"`
}

// Clashes reports whether two claims cannot both hold.
func (c Claim) Clashes(other Claim) bool {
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
	return Digest(c)
}

// Digest returns a fingerprint of plain data, such as strings and structs.
func Digest[T any](value T) string {
	data, err := json.Marshal(value)
	if err != nil {
		panic(fmt.Sprintf("ledger: %T is not plain data", value))
	}
	return fmt.Sprintf("%x", sha256.Sum256(data))
}
