package manifest

import (
	"encoding/json"
	"reflect"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	kjson "sigs.k8s.io/json"
)

// Take returns a field's value, without the parts that are already accounted
// for. It reports each part for which T has no place, or that has the wrong type.
func Take[T any](f Field) T {
	var typed T
	if f.Present() && decode(f.fit(reflect.TypeFor[T]()), &typed) != nil {
		f.Refuse("must be %s", describe(reflect.TypeFor[T]()))
	}
	f.Strip()
	return typed
}

// Peek returns as much of a field's value as fits T, for a decision. It accounts
// for nothing, so the field is reported unless it is also taken or discarded.
func Peek[T any](f Field) T {
	var typed T
	_ = decode(f.value, &typed) // Whoever takes the field reports the mistake.
	return typed
}

func decode(value, into any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return kjson.UnmarshalCaseSensitivePreserveInts(data, into)
}

// fit returns the part of the value that fits a type. A strict decoder would stop
// at the first wrong type, name no path for a bad quantity, and quote values.
func (f Field) fit(t reflect.Type) any {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	switch {
	case reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()):
	case t.Kind() == reflect.Struct, t.Kind() == reflect.Map:
		return f.fitMapping(t)
	case t.Kind() == reflect.Slice:
		items := []any{}
		for _, item := range f.Items() {
			if item.Present() {
				items = append(items, item.fit(t.Elem()))
			}
		}
		return items
	}
	if decode(f.value, reflect.New(t).Interface()) != nil {
		f.Refuse("must be %s", describe(t))
		return nil
	}
	return f.value
}

func (f Field) fitMapping(t reflect.Type) map[string]any {
	fitted := map[string]any{}
	for _, key := range f.Keys() {
		child := f.At(key)
		if !child.Present() {
			continue
		}
		switch name, childType := lookUp(t, key); {
		case childType == nil:
			child.Warn(noCounterpart)
		case name == key:
			fitted[key] = child.fit(childType)
		default:
			child.Warn(noCounterpart+"; did you mean %s?", name)
		}
	}
	return fitted
}

// lookUp finds a key in a map or struct type, in any case.
func lookUp(t reflect.Type, key string) (string, reflect.Type) {
	if t.Kind() == reflect.Map {
		return key, t.Elem()
	}
	for field := range t.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name == "" && field.Anonymous {
			if name, inlined := lookUp(field.Type, key); inlined != nil {
				return name, inlined
			}
		} else if name != "" && strings.EqualFold(name, key) {
			return name, field.Type
		}
	}
	return "", nil
}

func describe(t reflect.Type) string {
	switch zero := reflect.Zero(t); {
	case t == reflect.TypeFor[resource.Quantity]():
		return "a quantity, such as 2, 500m or 4Gi"
	case t.Kind() == reflect.String:
		return "a string; put a number, or a word such as yes or off, in quotes"
	case t.Kind() == reflect.Bool:
		return "true or false, without quotes"
	case zero.CanInt():
		return "a whole number that fits an " + t.Kind().String() + ", without quotes"
	default:
		return "a valid " + t.Name()
	}
}
