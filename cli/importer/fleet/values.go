package fleet

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/hubward/hubward/cli/importer/bundles"
	"github.com/hubward/hubward/cli/importer/manifest"
)

// labelPrefix begins a value that is a cluster's label, in the form that Fleet had before templates.
const labelPrefix = "global.fleet.clusterLabels."

// values returns the inline values, with the values files on top of them.
func values(o *manifest.Object, helm manifest.Field) bundles.Values {
	all := bundles.TakeValues(helm.At("values"))
	for _, item := range helm.At("valuesFiles").Items() {
		data, err := o.Folder.Read(manifest.Take[string](item))
		if err != nil {
			item.Warn("dropped: %v, so its values are missing; copy them into helm.values", err)
			continue
		}
		file, err := bundles.ParseValues(data)
		if err != nil {
			item.Refuse("is no values file: %v", err)
		}
		all = bundles.Merge(all, file)
	}
	return all
}

func (c *converter) valuesFrom(item manifest.Field, d *bundles.Draft, namespace string, opts *options) {
	for _, from := range []struct{ key, kind string }{{"configMapKeyRef", "ConfigMap"}, {"secretKeyRef", "Secret"}} {
		field := item.At(from.key)
		if !field.Present() {
			continue
		}
		take := func(key string) string { return manifest.Take[string](field.At(key)) }
		ref := bundles.ValuesReference{Kind: from.kind, Namespace: cmp.Or(take("namespace"), namespace), Name: take("name"), Key: take("key")}
		source, values := d.ValuesFrom(field, c.objects, ref)
		if values == nil {
			field.Warn("Fleet read it on each cluster, and let it override helm.values; Hubward sends one Secret to all, and lets chart.values win, so remove its keys from there")
		} else {
			field.Note("Fleet read it on each cluster, and Hubward sends this one to all; give clusters others with overrides")
		}
		opts.valuesFrom, opts.secretValues = append(opts.valuesFrom, source), bundles.Merge(opts.secretValues, values)
	}
}

// expand returns the values with placeholders for Fleet's templates. It leaves the file out if there is none for one.
func (opts options) expand(o *manifest.Object) bundles.Values {
	fill := func(path, text string) string {
		expanded, ok := bundles.ExpandGo(text, "${", "}", lookUp)
		if !ok {
			o.LeaveOut("the value %s needs more than a cluster's name and labels, which is all that a placeholder has; use a label, or write it as targetCustomizations", path)
		}
		if _, isLabel := bundles.LabelOf(expanded); isLabel {
			o.At("helm").Note(bundles.LabelIsText)
		}
		return expanded
	}
	expanded := manifest.RewriteStrings(opts.values, "", func(path, text string) string {
		if key, isLabel := strings.CutPrefix(text, labelPrefix); isLabel {
			if label, ok := bundles.ClusterLabel(key); ok {
				return label
			}
		}
		if opts.literal {
			return text
		}
		// Fleet fills templates into the values' YAML, where quotes around a whole value are no part of it.
		filled := fill(path, text)
		if strings.HasPrefix(text, "${") && len(filled) > 1 && strings.HasPrefix(filled, `"`) && strings.Count(filled, `"`) == 2 && strings.HasSuffix(filled, `"`) {
			return filled[1 : len(filled)-1]
		}
		return filled
	}).(bundles.Values)
	if opts.literal {
		return expanded
	}
	for _, key := range slices.Sorted(maps.Keys(opts.templateValues)) {
		text := fill(key, opts.templateValues[key])
		parsed, err := bundles.ParseValues([]byte("value:\n  " + strings.ReplaceAll(text, "\n", "\n  ")))
		if err != nil {
			o.At("helm", "templateValues", key).Refuse("is no YAML: %v", err)
		}
		expanded[key] = parsed["value"]
	}
	return expanded
}

func lookUp(path []string) (string, bool) {
	if len(path) == 2 && path[0] == "ClusterLabels" {
		return bundles.ClusterLabel(path[1])
	}
	return bundles.ClusterName, len(path) == 1 && path[0] == "ClusterName"
}
