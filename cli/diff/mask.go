package diff

import (
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// What is shown in place of a value.
const (
	random      = "(random)"
	hidden      = "(hidden)"
	hiddenNew   = "(hidden, changed)"
	standInText = "from-a-secret"
)

var secretKind = schema.GroupKind{Kind: "Secret"}

// maskRandom marks the values in which two renders of the same input differ. It pairs the
// objects by their order, since a name may be random too.
func maskRandom(first, second []*object) []*object {
	for i, obj := range first {
		j := i
		if len(first) != len(second) {
			j = slices.IndexFunc(second, func(o *object) bool { return o.id() == obj.id() })
		}
		if j >= 0 && obj != second[j] {
			combine(obj.Object.Object, second[j].Object.Object, func(a, b any) bool { return !reflect.DeepEqual(a, b) })
		}
	}
	return first
}

// inheritRandom marks in a new object what is random in the old one, where nothing can be compared.
func inheritRandom(after, before *object) {
	combine(after.Object.Object, before.Object.Object, func(_, old any) bool { return old == random })
}

// combine walks two values together, and marks in the first the parts for which isRandom is true.
func combine(a, b any, isRandom func(a, b any) bool) any {
	switch typed := a.(type) {
	case map[string]any:
		if other, ok := b.(map[string]any); ok {
			for key, value := range typed {
				typed[key] = combine(value, other[key], isRandom)
			}
			return typed
		}
	case []any:
		if other, ok := b.([]any); ok && len(other) == len(typed) {
			for i, item := range typed {
				typed[i] = combine(item, other[i], isRandom)
			}
			return typed
		}
	case string:
		// A file with one random line keeps its others. Two keys may share some lines by chance.
		other, _ := b.(string)
		lines, others := strings.Split(typed, "\n"), strings.Split(other, "\n")
		if len(lines) > 1 && len(lines) == len(others) && !strings.Contains(typed, "-----BEGIN") {
			for i, line := range lines {
				if isRandom(line, others[i]) {
					lines[i] = random
				}
			}
			return strings.Join(lines, "\n")
		}
	}
	if isRandom(a, b) {
		return random
	}
	return a
}

// hideData replaces the values of a Secret before and after a change, and leaves it visible
// which of them differ. Either may be nil.
func hideData(before, after map[string]any) {
	for _, field := range []string{"data", "stringData"} {
		old, _ := before[field].(map[string]any)
		current, _ := after[field].(map[string]any)
		for key, value := range current {
			if was, had := old[key]; had && !reflect.DeepEqual(was, value) {
				current[key] = hiddenNew
			} else {
				current[key] = hidden
			}
		}
		for key := range old {
			old[key] = hidden
		}
		for _, secret := range []map[string]any{before, after} {
			if _, isMap := secret[field].(map[string]any); !isMap && secret[field] != nil {
				secret[field] = hidden
			}
		}
	}
	for _, secret := range []map[string]any{before, after} {
		metadata, _ := secret["metadata"].(map[string]any)
		annotations, _ := metadata["annotations"].(map[string]any)
		delete(annotations, corev1.LastAppliedConfigAnnotation)
	}
}

// standIn replaces the strings and numbers of values that come from a Secret.
func standIn(value any) any {
	switch typed := value.(type) {
	case map[string]any:
		for key, item := range typed {
			typed[key] = standIn(item)
		}
	case []any:
		for i, item := range typed {
			typed[i] = standIn(item)
		}
	case string:
		if typed != "" {
			return standInText
		}
	case bool, nil:
	default:
		return 1
	}
	return value
}
