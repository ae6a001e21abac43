package render

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/api/reasons"
)

// Opening begins every placeholder. Any other ${…} is left alone.
const Opening = "${cluster."

// placeholder matches a placeholder in JSON, including a second $ that escapes it. It also matches one
// that is never closed, so that the mistake can be reported.
var placeholder = regexp.MustCompile(`\$?` + regexp.QuoteMeta(Opening) + `[-\w./]*\}?`)

// placeholders lists those that a spec has, each once.
func placeholders(spec []byte) []string {
	found := placeholder.FindAllString(string(spec), -1)
	slices.Sort(found)
	return slices.Compact(found)
}

// valueOf returns what a placeholder stands for. Names and label values have no
// character that JSON would escape.
func valueOf(written string, spoke *hubv1.Spoke) (string, *hubv1.Cause) {
	if strings.HasPrefix(written, "$$") {
		return written[1:], nil
	}
	field, closed := strings.CutSuffix(strings.TrimPrefix(written, Opening), "}")
	key, isLabel := strings.CutPrefix(field, "labels.")
	switch {
	case closed && field == "name":
		return spoke.Name, nil
	case !closed || !isLabel || key == "":
		return "", fault(reasons.InvalidPlaceholder, "%s is neither ${cluster.name} nor ${cluster.labels.KEY}; write $%[1]s for the text itself", written)
	}
	value, ok := spoke.Labels[key]
	if !ok {
		return "", fault(reasons.LabelMissing, "the policy uses %s, and the Spoke has no label %s", written, key)
	}
	return value, nil
}

// fill replaces the placeholders, all of which must have a value.
func fill(spec []byte, spoke *hubv1.Spoke) []byte {
	if !bytes.Contains(spec, []byte(Opening)) {
		return spec
	}
	return placeholder.ReplaceAllFunc(spec, func(written []byte) []byte {
		value, _ := valueOf(string(written), spoke)
		return []byte(value)
	})
}
