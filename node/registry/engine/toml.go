package engine

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/hubward/hubward/api/reasons"
	"github.com/hubward/hubward/node/host"
	"github.com/hubward/hubward/node/task"
)

// ReadFile reads a runtime's file. A missing one says nothing.
func ReadFile(root host.Root, name string) ([]byte, error) {
	data, err := root.ReadFile(name)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, task.Errorf(reasons.RuntimeConfigInvalid, "reading %s: %w", name, host.WithoutPath(err))
	}
	return data, nil
}

// ReadTOML decodes a runtime's file over value.
func ReadTOML[T any](root host.Root, name string, value *T) error {
	data, err := ReadFile(root, name)
	if err != nil {
		return err
	}
	return DecodeTOML(name, data, value)
}

// DecodeTOML decodes the text of the file name over value. Its error quotes
// nothing, since the text may hold passwords.
func DecodeTOML[T any](name string, data []byte, value *T) error {
	err := toml.Unmarshal(BlankBOM(data), value)
	if decode, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := decode.Position()
		return task.Errorf(reasons.RuntimeConfigInvalid, "%s is not valid at line %d; fix it by hand", name, line)
	}
	if err != nil {
		return task.Errorf(reasons.RuntimeConfigInvalid, "%s is not valid TOML; fix it by hand", name)
	}
	return nil
}

// BlankBOM turns a byte order mark, which containerd 1.x and CRI-O allow, into
// spaces, so that offsets hold.
func BlankBOM(text []byte) []byte {
	if rest, ok := bytes.CutPrefix(text, []byte("\ufeff")); ok {
		return append([]byte("   "), rest...)
	}
	return text
}

// QuoteTOML spells a string as every version of TOML reads it. TOML has all of JSON's escapes but only some
// of Go's, and unlike JSON, it forbids a bare DEL.
func QuoteTOML(value string) string {
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // Any string can be encoded.
	return strings.ReplaceAll(strings.TrimSuffix(out.String(), "\n"), "\x7f", `\u007f`)
}
