package bundles

import (
	"regexp"
	"strings"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/cli/importer/manifest"
)

// coreGroup matches only the empty name of the core API group. An empty expression would match every group.
const coreGroup = "^$"

// Target selects objects by their literal group, kind, namespace and name. Any but the group may
// be empty, and each may be *, to select all.
func Target(group, kind, namespace, name string) *spokev1.ObjectSelector {
	literal := func(text string) string {
		if text == "*" {
			return ""
		}
		return strings.ReplaceAll(regexp.QuoteMeta(text), `\*`, ".*")
	}
	target := &spokev1.ObjectSelector{Group: literal(group), Kind: literal(kind), Namespace: literal(namespace), Name: literal(name)}
	if group == "" {
		target.Group = coreGroup
	}
	return target
}

// Ignore leaves fields to others, if there are any.
func (d *Draft) Ignore(target *spokev1.ObjectSelector, pointers []string) {
	if len(pointers) > 0 {
		d.Spec.IgnoreFields = append(d.Spec.IgnoreFields, spokev1.IgnoredFields{Target: target, Paths: pointers})
	}
}

var (
	pathStep  = regexp.MustCompile(`\.([A-Za-z_][-\w]*)|\.?\[(\d+)\]|\.?\["([^"\\]+)"\]|\."([^"\\]+)"`)
	plainPath = regexp.MustCompile(`^(?:` + pathStep.String() + `)+$`)
)

// TakePaths returns a list of jq or JSONPath expressions as JSON pointers. It drops those that
// do more than name one field.
func TakePaths(list manifest.Field) (pointers []string) {
	for _, item := range list.Items() {
		path := strings.TrimSpace(manifest.Peek[string](item))
		if !plainPath.MatchString(path) {
			item.Drop("only a JSON pointer can name a field, so Hubward will repair this one; list its pointers in ignoreFields")
			continue
		}
		item.Strip()
		var pointer strings.Builder
		for _, step := range pathStep.FindAllStringSubmatch(path, -1) {
			pointer.WriteString("/" + EscapePointer(strings.Join(step[1:], "")))
		}
		pointers = append(pointers, pointer.String())
	}
	return pointers
}

// EscapePointer returns a key as a step of a JSON pointer.
func EscapePointer(key string) string { return strings.NewReplacer("~", "~0", "/", "~1").Replace(key) }
