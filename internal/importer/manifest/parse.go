package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	kjson "sigs.k8s.io/json"
)

// document is a JSON value, and the paths of the keys that its text repeats.
type document struct {
	value   any
	repeats []string
}

// parse reads a stream of JSON values, or else of YAML documents.
func parse(data []byte) ([]document, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil || !utf8.Valid(data) {
		return nil, errors.New("the text is not UTF-8; save it as that")
	}
	// Files that cat has joined keep their BOMs, each at the start of a line.
	data = bytes.ReplaceAll(data, []byte("\n\uFEFF"), []byte("\n"))
	if documents, err := parseJSON(data); err == nil {
		return documents, nil
	}
	// This is kubectl's parser, so yes, 0644 and merges mean what they meant to it.
	var documents []document
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var d document
		if err := decoder.Decode(&d); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, fmt.Errorf("document %d: %s", len(documents)+1, withoutValues(err, data))
		}
		documents = append(documents, d)
	}
}

func parseJSON(data []byte) ([]document, error) {
	var documents []document
	for decoder := json.NewDecoder(bytes.NewReader(data)); ; {
		var raw json.RawMessage
		if err := decoder.Decode(&raw); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, err
		}
		var d document
		repeats, err := kjson.UnmarshalStrict(raw, &d.value, kjson.DisallowDuplicateFields)
		if err != nil {
			return nil, err
		}
		for _, repeat := range repeats {
			if field, ok := errors.AsType[kjson.FieldError](repeat); ok {
				d.repeats = append(d.repeats, field.FieldPath())
			}
		}
		documents = append(documents, d)
	}
}

// UnmarshalYAML implements yaml.Unmarshaler.
func (d *document) UnmarshalYAML(unmarshal func(any) error) error {
	var value any
	if err := unmarshal(&value); err != nil {
		return err
	}
	// A MapSlice has the keys as they are written, and none that are merged in.
	var mapping yaml.MapSlice
	var list []yaml.MapSlice
	if _, isList := value.([]any); isList && unmarshal(&list) == nil {
		for i, item := range list {
			d.findRepeats(item, fmt.Sprintf("[%d]", i))
		}
	} else if unmarshal(&mapping) == nil {
		d.findRepeats(mapping, "")
	}
	value, err := withStringKeys(value)
	if err != nil {
		return err
	}
	return decode(value, &d.value)
}

func (d *document) findRepeats(value any, path string) {
	switch value := value.(type) {
	case []any:
		for i, item := range value {
			d.findRepeats(item, fmt.Sprintf("%s[%d]", path, i))
		}
	case yaml.MapSlice:
		seen := map[string]bool{}
		for _, item := range value {
			child := childPath(path, fmt.Sprint(item.Key))
			if seen[child] {
				d.repeats = append(d.repeats, child)
			}
			seen[child] = true
			d.findRepeats(item.Value, child)
		}
	}
}

var errSameKey = errors.New("two keys of a mapping differ only in their quotes; remove one")

func withStringKeys(value any) (_ any, err error) {
	switch value := value.(type) {
	case []any:
		for i := range value {
			if value[i], err = withStringKeys(value[i]); err != nil {
				return nil, err
			}
		}
	case map[any]any:
		mapping := make(map[string]any, len(value))
		for key, item := range value {
			if mapping[fmt.Sprint(key)], err = withStringKeys(item); err != nil {
				return nil, err
			}
		}
		if len(mapping) < len(value) {
			return nil, errSameKey
		}
		return mapping, nil
	}
	return value, nil
}

// syntaxError matches the parser's messages that quote nothing. Its others show
// the value at fault, which may be a password that lacks its quotes.
var syntaxError = regexp.MustCompile(`^yaml: (line \d+: .*|(did|could) not find expected .*|[a-zA-Z ]+)$`)

func withoutValues(err error, data []byte) string {
	message := "a value is not valid; put one that starts with *, &, ! or {, or that reads .inf or .nan, in quotes"
	if match := syntaxError.FindStringSubmatch(err.Error()); match != nil {
		message = match[1]
	} else if errors.Is(err, errSameKey) {
		message = err.Error()
	}
	if strings.HasSuffix(message, "cannot start any token") {
		message += ", such as a tab in an indent, or a ` or @ outside quotes"
	}
	if strings.HasPrefix(err.Error(), "yaml: unknown anchor") {
		message += "; if it is an alias, its anchor must come before it in the same document"
	}
	if bytes.Contains(data, []byte("{{")) {
		message += "; if this is a template, import what it renders"
	}
	return message
}
