package flux

import (
	"bytes"
	"cmp"
	"strconv"
	"strings"

	"helm.sh/helm/v4/pkg/strvals"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/cli/importer/bundles"
	"github.com/hubward/hubward/cli/importer/manifest"
	"github.com/hubward/hubward/internal/names"
)

func (c *converter) values(o *manifest.Object, d *bundles.Draft) {
	chart, field := d.Spec.Chart, o.At("spec", "values")
	values := bundles.TakeValues(field)
	if raw := bundles.Raw(values); raw != nil && bytes.Contains(raw.Raw, []byte("${")) {
		field.Note("text like ${…} stays as it is; if a Kustomization substitutes it, import what flux build kustomization prints")
	}
	for i, item := range o.At("spec", "valuesFrom").Items() {
		ref := bundles.ValuesReference{
			Kind: manifest.Peek[string](item.At("kind")), Namespace: o.Namespace, Name: manifest.Peek[string](item.At("name")),
			Key: manifest.Take[string](item.At("valuesKey")),
		}
		if ref.Name == "" || ref.Kind != "Secret" && ref.Kind != "ConfigMap" {
			item.Refuse("needs a name, and the kind Secret or ConfigMap")
			continue
		}
		found := bundles.Find(c.objects, ref.Kind, ref.Namespace, ref.Name)
		if manifest.Take[bool](item.At("optional")) && found == nil {
			item.Drop("the %s %s is not in the input, and a bundle has no optional values; if it exists, import the two together", ref.Kind, ref.Name)
			continue
		}
		item.At("kind").Strip()
		item.At("name").Strip()
		if !item.At("targetPath").Set() {
			item.At("targetPath").Strip()
			item.At("literal").Dismiss("it has no effect without targetPath")
			source, _ := d.ValuesFrom(item, c.objects, ref)
			chart.ValuesFrom = append(chart.ValuesFrom, source)
			continue
		}
		name := names.Joined(d.Name, "values", strconv.Itoa(i))
		chart.ValuesFrom = append(chart.ValuesFrom, spokev1.ValuesSource{SecretRef: spokev1.SecretName{Name: name}})
		one, known := valueAtPath(o, item, found, ref)
		if values = bundles.Without(values, one); known {
			d.AddSecret(name, map[string][]byte{bundles.ValuesKey: bundles.Raw(one).Raw})
		} else {
			item.Warn("a bundle reads only whole values files, and the %s %s is not in the input; import the two together, "+
				"or write the value at its path into the key %s of the Secret %s", ref.Kind, ref.Name, bundles.ValuesKey, name)
		}
	}
	chart.Values = bundles.Raw(values)
}

// valueAtPath returns a values file with the one value that an item sets, and whether the input has that value.
func valueAtPath(o *manifest.Object, item manifest.Field, found *manifest.Object, ref bundles.ValuesReference) (bundles.Values, bool) {
	path, literal := manifest.Take[string](item.At("targetPath")), manifest.Take[bool](item.At("literal"))
	if strings.Contains(path, "[") {
		o.LeaveOut("a targetPath of spec.valuesFrom is within a list, which a values file can only replace; put the whole list in a values file")
		return nil, false
	}
	value, parse := "", strvals.ParseInto
	if found != nil {
		key := cmp.Or(ref.Key, bundles.ValuesKey)
		data, has := bundles.Data(found)[key]
		if value = string(data); !has {
			item.Refuse("the %s has no key %s", found, key)
		}
	}
	switch {
	case literal:
		// Unlike Helm's literal parser, this one keeps the path's escaped dots.
		value, parse = strings.NewReplacer(`\`, `\\`, ",", `\,`, "{", `\{`).Replace(value), strvals.ParseIntoString
	case len(value) > 1 && strings.ContainsAny(value[:1], `'"`) && value[0] == value[len(value)-1]:
		value, parse = strings.Trim(value, `'"`), strvals.ParseIntoString
	}
	one := bundles.Values{}
	if parse(path+"="+value, one) != nil || len(one) == 0 {
		item.Refuse("its targetPath and its value are not what helm --set takes; escape each comma, or set literal")
		return bundles.Values{"": nil}, true
	}
	return one, found != nil
}
