package userfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"unicode/utf8"

	"go.yaml.in/yaml/v2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	kjson "sigs.k8s.io/json"
)

// Document is one document of a file.
type Document struct {
	// Value is what it says, as a JSON value.
	Value any

	// Repeats has the paths of the keys that its text repeats. The last one counts.
	Repeats []string
}

// Parser parses the files of one command, which share the limits.
type Parser struct{ used budget }

// Parse reads a stream of JSON values, or else of YAML documents. Its error quotes
// nothing of the text, and wraps a LimitError if the input exceeds a limit.
func (p *Parser) Parse(data []byte) ([]Document, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil || !utf8.Valid(data) {
		return nil, errors.New("the text is not UTF-8; save it as that")
	}
	// Files that cat has joined keep their BOMs, each at the start of a line.
	data = bytes.ReplaceAll(data, []byte("\n\uFEFF"), []byte("\n"))
	if err := p.used.spend(len(data), countValues(data)); err != nil {
		return nil, err
	}
	if values, isJSON := splitJSON(data); isJSON {
		return parseJSON(values)
	}
	return p.parseYAML(data)
}

// ToJSON returns a file's documents as JSON, less the empty ones, for a library that
// would otherwise parse the file without limits. Its error names the file.
func (p *Parser) ToJSON(file File) ([][]byte, error) {
	documents, err := p.Parse(file.Data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file.Name, err)
	}
	var all [][]byte
	for _, d := range documents {
		if d.Value == nil {
			continue
		}
		data, err := json.Marshal(d.Value)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", file.Name, err)
		}
		all = append(all, data)
	}
	return all, nil
}

func splitJSON(data []byte) (values []json.RawMessage, isJSON bool) {
	for decoder := json.NewDecoder(bytes.NewReader(data)); ; {
		var value json.RawMessage
		if err := decoder.Decode(&value); err != nil {
			return values, errors.Is(err, io.EOF)
		}
		switch value[0] {
		case '{', '[':
			values = append(values, value)
		case 'n': // A null is as good as nothing.
		default: // No manifest is a bare value, and countValues does not see a stream of them.
			return nil, false
		}
	}
}

func parseJSON(values []json.RawMessage) ([]Document, error) {
	documents := make([]Document, len(values))
	for i, value := range values {
		d := &documents[i]
		repeats, err := kjson.UnmarshalStrict(value, &d.Value, kjson.DisallowDuplicateFields)
		if err == nil {
			err = checkShape(d.Value, 0)
		}
		if err != nil {
			return nil, inDocument(i+1, err, nil)
		}
		for _, repeat := range repeats {
			if field, ok := errors.AsType[kjson.FieldError](repeat); ok {
				d.Repeats = append(d.Repeats, field.FieldPath())
			}
		}
	}
	return documents, nil
}

func (p *Parser) parseYAML(data []byte) ([]Document, error) {
	if err := p.used.spendOnAliases(data); err != nil {
		return nil, err
	}
	// This is kubectl's parser, so yes, 0644 and merges mean what they meant to it.
	var documents []Document
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		d := yamlDocument{used: &p.used}
		if err := decoder.Decode(&d); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, inDocument(len(documents)+1, err, data)
		}
		documents = append(documents, d.Document)
	}
}

type yamlDocument struct {
	Document

	used *budget
}

// UnmarshalYAML implements yaml.Unmarshaler.
func (d *yamlDocument) UnmarshalYAML(unmarshal func(any) error) error {
	var value any
	if err := unmarshal(&value); err != nil {
		return err
	}
	value, err := withStringKeys(value)
	if err == nil {
		err = checkShape(value, 0)
	}
	if err != nil {
		return err
	}
	data, err := json.Marshal(value)
	if err == nil {
		err = kjson.UnmarshalCaseSensitivePreserveInts(data, &d.Value)
	}
	if err != nil {
		return err
	}

	// A MapSlice has the keys as they are written, and none that are merged in.
	var mapping yaml.MapSlice
	var list []yaml.MapSlice
	if _, isList := value.([]any); isList && unmarshal(&list) == nil {
		for i, item := range list {
			if err := d.findRepeats(item, []any{index(i)}); err != nil {
				return err
			}
		}
	} else if unmarshal(&mapping) == nil {
		return d.findRepeats(mapping, nil)
	}
	return nil
}

// index is a step into a list, in a path whose other steps are keys.
type index int

// findRepeats records the keys that a mapping repeats. It formats a path only for those,
// since paths may be long.
func (d *yamlDocument) findRepeats(value any, path []any) error {
	switch value := value.(type) {
	case []any:
		for i, item := range value {
			if err := d.findRepeats(item, append(path, index(i))); err != nil {
				return err
			}
		}
	case yaml.MapSlice:
		seen := map[string]bool{}
		for _, item := range value {
			key := fmt.Sprint(item.Key)
			if seen[key] {
				repeat := formatPath(append(path, key))
				d.Repeats = append(d.Repeats, repeat)
				if d.used.spend(len(repeat), 0) != nil {
					return LimitError("it repeats too many keys; remove all but the last of each")
				}
			}
			seen[key] = true
			if err := d.findRepeats(item.Value, append(path, key)); err != nil {
				return err
			}
		}
	}
	return nil
}

func formatPath(steps []any) (path string) {
	for _, step := range steps {
		if key, isKey := step.(string); isKey {
			path = ChildPath(path, key)
		} else {
			path = fmt.Sprintf("%s[%d]", path, step)
		}
	}
	return path
}

var plainKey = regexp.MustCompile(`^[-\w]+$`)

// ChildPath returns the path of a key in the mapping at path.
func ChildPath(path, key string) string {
	switch {
	case !plainKey.MatchString(key):
		return fmt.Sprintf("%s[%q]", path, key)
	case path == "":
		return key
	default:
		return path + "." + key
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
