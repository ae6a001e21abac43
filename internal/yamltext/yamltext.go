// Package yamltext writes YAML that means what it was given. sigs.k8s.io/yaml alone does not: it reads JSON
// as YAML, which refuses some characters and takes another for a space, and it writes a key "<<" as a merge.
package yamltext

import (
	"encoding/json"
	"fmt"
	"reflect"
	"regexp"
	"unicode/utf8"

	"sigs.k8s.io/yaml"
)

// Marshal writes a value by its JSON tags.
func Marshal[T any](value T) ([]byte, error) {
	data, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	return FromJSON(data)
}

// FromJSON returns a JSON text in YAML's block style, or in JSON's own style if that would change its meaning.
func FromJSON(data []byte) ([]byte, error) {
	data = EscapeJSON(data)
	written, err := yaml.JSONToYAML(data)
	if err != nil {
		return nil, err
	}
	if changesMeaning(data, written) {
		return append(data, '\n'), nil
	}
	return written, nil
}

func changesMeaning(data, written []byte) bool {
	var given, read any
	return json.Unmarshal(data, &given) == nil && (yaml.Unmarshal(written, &read) != nil || !reflect.DeepEqual(read, given))
}

// unfit matches the characters that JSON may have as they are, and that YAML refuses or takes for a line break.
var unfit = regexp.MustCompile(`[\x{7f}-\x{9f}\x{2028}\x{2029}\x{fffe}\x{ffff}]`)

// EscapeJSON returns a JSON text in a spelling that a YAML parser reads too.
func EscapeJSON(data []byte) []byte {
	return unfit.ReplaceAllFunc(data, func(character []byte) []byte {
		r, _ := utf8.DecodeRune(character)
		return fmt.Appendf(nil, `\u%04x`, r)
	})
}
