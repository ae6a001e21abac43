package bundles

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"strings"

	"github.com/Masterminds/semver/v3"
	"k8s.io/apimachinery/pkg/runtime"
	kjson "sigs.k8s.io/json"

	"github.com/hubward/hubward/cli/importer/manifest"
	"github.com/hubward/hubward/cli/userfile"
)

// Values are a chart's values. A null in them removes one of the chart's defaults.
type Values = map[string]any

// TakeValues returns a field's values, with their nulls.
func TakeValues(field manifest.Field) Values {
	var values Values
	whole := field.Present()
	raw := manifest.Peek[json.RawMessage](field)
	if whole && kjson.UnmarshalCaseSensitivePreserveInts(raw, &values) != nil {
		field.Refuse("must be a mapping")
	}
	field.Strip()
	return values
}

// ParseValues reads a values file. Its error quotes nothing of the file.
func ParseValues(data []byte) (Values, error) {
	documents, err := new(userfile.Parser).Parse(data)
	if err != nil {
		return nil, err
	}
	values := Values{}
	for _, d := range documents {
		more, isMapping := d.Value.(Values)
		if !isMapping && d.Value != nil {
			return nil, errors.New("it is not a mapping")
		}
		values = Merge(values, more)
	}
	return values, nil
}

// Merge returns base with over on top of it, as Helm merges values files. It changes neither.
func Merge(base, over Values) Values {
	merged := Values{}
	maps.Copy(merged, base)
	for key, value := range over {
		below, _ := merged[key].(Values)
		if above, isMapping := value.(Values); isMapping {
			value = Merge(below, above)
		}
		merged[key] = value
	}
	return merged
}

// Without returns values less those that winner sets. A bundle's inline values override
// those of its Secrets, so this is how a Secret keeps the last word.
func Without(values, winner Values) Values {
	rest := maps.Clone(values)
	for key, value := range winner {
		below, belowIsMapping := rest[key].(Values)
		above, aboveIsMapping := value.(Values)
		delete(rest, key)
		if left := Without(below, above); belowIsMapping && aboveIsMapping && len(left) > 0 {
			rest[key] = left
		}
	}
	return rest
}

// Raw returns values as a chart's field has them.
func Raw(values Values) *runtime.RawExtension {
	if len(values) == 0 {
		return nil
	}
	data, _ := json.Marshal(values) // They came from JSON.
	return &runtime.RawExtension{Raw: data}
}

// Version returns a chart's version, of which none means the latest. It tells how a range differs.
func Version(field manifest.Field, version string) string {
	version = cmp.Or(version, "*")
	if _, err := semver.StrictNewVersion(strings.TrimPrefix(version, "v")); err == nil || HasPlaceholder(version) {
		return version
	}
	if _, err := semver.NewConstraint(version); err != nil {
		field.Refuse("must be a chart's version, such as 1.2.3, or a range, such as 1.x")
	} else {
		field.Note("is no exact version, and Hubward looks for the newest only when the spec changes; write the version that runs now, so that it is taken over")
	}
	return version
}
