package manifest

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/hubward/hubward/cli/userfile"
)

// Field is a place in an Object, which need not have a value.
type Field struct {
	object *Object
	path   string
	value  any
}

// At returns the field below these keys.
func (f Field) At(keys ...string) Field {
	for _, key := range keys {
		f = Field{object: f.object, path: userfile.ChildPath(f.path, key), value: open[map[string]any](f, "a mapping")[key]}
	}
	return f
}

// Keys returns a mapping's keys, sorted.
func (f Field) Keys() []string { return slices.Sorted(maps.Keys(open[map[string]any](f, "a mapping"))) }

// Items returns a list's items.
func (f Field) Items() []Field {
	var items []Field
	for i, value := range open[[]any](f, "a list") {
		items = append(items, Field{object: f.object, path: fmt.Sprintf("%s[%d]", f.path, i), value: value})
	}
	return items
}

func open[T map[string]any | []any](f Field, want string) T {
	children, ok := f.value.(T)
	if !ok && f.Present() {
		f.Refuse("must be %s", want)
	}
	f.object.opened.Insert(f.path)
	return children
}

// Present reports whether the field has a value that is not yet accounted for.
func (f Field) Present() bool { return f.value != nil && !f.object.handled.Has(f.path) }

// Set reports whether it is present, and more than false, zero or empty.
func (f Field) Set() bool {
	if !f.Present() {
		return false
	}
	value := reflect.ValueOf(f.value)
	if value.Kind() == reflect.Map || value.Kind() == reflect.Slice {
		return value.Len() > 0
	}
	return !value.IsZero()
}

// Size returns the length of its value as JSON, and accounts for nothing.
func (f Field) Size() int {
	data, _ := json.Marshal(f.value) // It is a JSON value.
	return len(data)
}

// Drop discards a field that had an effect, with a warning if it is set.
func (f Field) Drop(why string, args ...any) { f.discard(Warning, "dropped: "+why, args) }

// Dismiss discards a field whose loss changes nothing, with a note if it is set.
func (f Field) Dismiss(why string, args ...any) { f.discard(Note, "not imported: "+why, args) }

// Strip discards a field with no message, such as one that the API server wrote.
func (f Field) Strip() { f.object.handled.Insert(f.path) }

func (f Field) discard(level Level, format string, args []any) {
	if f.Set() {
		f.report(level, format, args)
	}
	f.Strip()
}

// Note reports a difference. The field must still be taken or discarded.
func (f Field) Note(format string, args ...any) { f.report(Note, format, args) }

// Warn reports a meaning that does not carry over. The field must still be taken or
// discarded.
func (f Field) Warn(format string, args ...any) { f.report(Warning, format, args) }

// Refuse reports a mistake, which fails the import.
func (f Field) Refuse(format string, args ...any) {
	f.report(Error, format, args)
	if f.path != "" {
		f.Strip()
	}
}

func (f Field) report(level Level, format string, args []any) {
	o := f.object
	finding := Finding{Level: level, File: o.File, Object: o.String(), Path: f.path, Message: fmt.Sprintf(format, args...)}
	if !o.Discarded() && !o.reported.Has(finding) {
		o.reported.Insert(finding)
		o.Findings = append(o.Findings, finding)
	}
}

const noCounterpart = "dropped: Hubward has no such field"

// Close reports and discards each part of the field that is not accounted for.
func (f Field) Close() {
	f.close()
	f.Strip()
}

func (f Field) close() {
	if !f.Present() {
		return
	}
	if !f.object.opened.Has(f.path) {
		f.Warn(noCounterpart)
	} else if _, isList := f.value.([]any); isList {
		for _, item := range f.Items() {
			item.close()
		}
	} else {
		for _, key := range f.Keys() {
			f.At(key).close()
		}
	}
}
