package flux

import (
	"encoding/json"
	"fmt"
	"regexp"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/cli/importer/bundles"
	"github.com/hubward/hubward/cli/importer/manifest"
	"github.com/hubward/hubward/internal/yamltext"
)

// These find what admission refuses: a patch with a Secret's data.
var (
	setsData    = regexp.MustCompile(`(^|[^a-zA-Z])(data|stringData)\W?[:/]`)
	namesSecret = regexp.MustCompile(`(^|\n|^[{] *)\W?kind\W*Secret\b`)
)

// postRender turns the post-renderers, and then the common metadata, into patches.
func postRender(spec manifest.Field, d *bundles.Draft) {
	add := func(field manifest.Field, target *spokev1.ObjectSelector, patch string) {
		if setsData.MatchString(patch) && (target != nil && target.Kind == "Secret" || namesSecret.MatchString(patch)) {
			field.Warn("dropped: a patch may not hold a Secret's data; give it to the chart with valuesFrom, or name the Secret in secrets")
			return
		}
		d.Spec.Patches = append(d.Spec.Patches, spokev1.BundlePatch{Name: fmt.Sprintf("patch-%d", len(d.Spec.Patches)+1), Target: target, Patch: patch})
	}
	for _, renderer := range spec.At("postRenderers").Items() {
		kustomize := renderer.At("kustomize")
		for _, item := range kustomize.At("patches").Items() {
			add(item, takeTarget(item), manifest.Take[string](item.At("patch")))
		}
		for _, item := range kustomize.At("patchesStrategicMerge").Items() {
			add(item, nil, toYAML(manifest.Take[json.RawMessage](item)))
		}
		for _, item := range kustomize.At("patchesJson6902").Items() {
			add(item, takeTarget(item), toYAML(manifest.Take[json.RawMessage](item.At("patch"))))
		}
		kustomize.At("images").Drop("a bundle does not rewrite images; set them in chart.values, or in a patch")
	}
	if len(d.Spec.Patches) > 0 {
		takeDefault(spec.At("postRenderStrategy"), "combined").Drop("a patch applies to hooks too; give it a target that leaves them out")
	}
	spec.At("postRenderStrategy").Dismiss("there is no post-renderer")

	field := spec.At("commonMetadata")
	type metadata struct {
		Labels      map[string]string `json:"labels,omitempty"`
		Annotations map[string]string `json:"annotations,omitempty"`
	}
	if common := manifest.Take[metadata](field); len(common.Labels)+len(common.Annotations) > 0 {
		data, _ := json.Marshal(map[string]metadata{"metadata": common}) // It has only strings.
		add(field, &spokev1.ObjectSelector{Kind: ".*"}, toYAML(data))
	}
}

func takeTarget(item manifest.Field) *spokev1.ObjectSelector {
	return manifest.Take[*spokev1.ObjectSelector](item.At("target"))
}

func toYAML(data []byte) string {
	text, _ := yamltext.FromJSON(data) // It is JSON.
	return string(text)
}

func detectDrift(drift manifest.Field, d *bundles.Draft) {
	if mode := drift.At("mode"); manifest.Take[string](mode) != "enabled" {
		drift.Note("Hubward always repairs drift; list the fields that others change in ignoreFields")
	}
	for _, rule := range drift.At("ignore").Items() {
		var paths []string
		for _, item := range rule.At("paths").Items() {
			if path := manifest.Take[string](item); path != "" {
				paths = append(paths, path)
			} else {
				item.Warn("dropped: a bundle cannot ignore a whole object; list its fields, such as /spec, in ignoreFields")
			}
		}
		d.Ignore(takeTarget(rule), paths)
	}
}
