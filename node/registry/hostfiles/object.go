package hostfiles

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// object is a JSON object that keeps its keys' order and its values' spelling. It keeps each member of a
// repeated key too, since the runtimes merge those that are objects.
type object []member

type member struct {
	key   string
	value json.RawMessage
}

// parseObject takes empty text for an empty object, as the runtimes do. Its
// errors quote nothing, since the text may hold passwords.
func parseObject(data []byte) (object, error) {
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	if text := string(bytes.TrimSpace(data)); text == "" || text == "null" {
		return nil, nil
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(data, new(json.RawMessage))); ok {
		return nil, fmt.Errorf("is not valid JSON at line %d", 1+bytes.Count(data[:max(syntax.Offset-1, 0)], []byte("\n")))
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	if open, err := decoder.Token(); err != nil || open != json.Delim('{') {
		return nil, errors.New("is not a JSON object")
	}
	var o object
	for decoder.More() {
		key, err := decoder.Token()
		var value json.RawMessage
		if err == nil {
			err = decoder.Decode(&value)
		}
		if err != nil {
			return nil, err
		}
		o = append(o, member{key.(string), value})
	}
	return o, nil
}

// index returns the key's last member, which is the one that wins, or -1.
func (o *object) index(key string) int {
	for i, m := range slices.Backward(*o) {
		if m.key == key {
			return i
		}
	}
	return -1
}

// spelling returns the last key that the runtimes, which ignore case, take for a field's name.
func (o *object) spelling(field string) string {
	for _, m := range slices.Backward(*o) {
		if strings.EqualFold(m.key, field) {
			return m.key
		}
	}
	return field
}

// get returns "" for a key that is absent.
func (o *object) get(key string) string {
	if i := o.index(key); i >= 0 {
		return string((*o)[i].value)
	}
	return ""
}

// set removes the key if value is "".
func (o *object) set(key, value string) {
	i := o.index(key)
	switch {
	case value == "" && i >= 0:
		*o = slices.Delete(*o, i, i+1)
	case i >= 0:
		(*o)[i].value = json.RawMessage(value)
	case value != "":
		*o = append(*o, member{key, json.RawMessage(value)})
	}
}

func (o *object) compact() string {
	var out bytes.Buffer
	for i, m := range *o {
		if i > 0 {
			out.WriteByte(',')
		}
		fmt.Fprintf(&out, "%s:%s", JSON(m.key), m.value)
	}
	return "{" + out.String() + "}"
}

func (o *object) indented() ([]byte, error) {
	var out bytes.Buffer
	err := json.Indent(&out, []byte(o.compact()+"\n"), "", "  ")
	return out.Bytes(), err
}

// sameJSON reports whether two texts are JSON with one meaning.
func sameJSON(a, b string) bool {
	decode := func(text string) (value any, err error) {
		decoder := json.NewDecoder(bytes.NewReader([]byte(text)))
		decoder.UseNumber()
		err = decoder.Decode(&value)
		return value, err
	}
	first, firstErr := decode(a)
	second, secondErr := decode(b)
	return firstErr == nil && secondErr == nil && reflect.DeepEqual(first, second)
}

// JSON spells a value for a Setting.
func JSON[T string | []string | map[string]string](value T) string {
	data, _ := json.Marshal(value) // none of these types can fail
	return string(data)
}
