package manifest

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/hubward/hubward/cli/userfile"
)

// Reopen forgets what of a field is accounted for, so that a template can be read once for each
// of its uses. A finding that comes again is reported once.
func (f Field) Reopen() Field {
	maps.DeleteFunc(f.object.handled, func(path string, _ sets.Empty) bool {
		rest, within := strings.CutPrefix(path, f.path)
		return within && (rest == "" || rest[0] == '.' || rest[0] == '[')
	})
	return f
}

// Rewrite returns the field with other text for each of its strings and keys. The object does not change.
func (f Field) Rewrite(rewrite func(path, text string) string) Field {
	f.value = RewriteStrings(f.value, f.path, rewrite)
	return f
}

// RewriteStrings returns a copy of the JSON value at a path, with other text for each of its strings and keys.
func RewriteStrings(value any, path string, rewrite func(path, text string) string) any {
	switch value := value.(type) {
	case string:
		return rewrite(path, value)
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = RewriteStrings(item, fmt.Sprintf("%s[%d]", path, i), rewrite)
		}
		return items
	case map[string]any:
		mapping := make(map[string]any, len(value))
		for _, key := range slices.Sorted(maps.Keys(value)) {
			child := userfile.ChildPath(path, key)
			mapping[rewrite(child, key)] = RewriteStrings(value[key], child, rewrite)
		}
		return mapping
	default:
		return value
	}
}
