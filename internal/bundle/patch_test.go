package bundle_test

import (
	"testing"

	. "github.com/onsi/gomega"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/bundle"
	"github.com/hubward/hubward/internal/source/sourcetest"
)

const patchable = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, labels: {tier: front}}
spec:
  replicas: 1
  strategy: {rollingUpdate: {maxSurge: 25%, maxUnavailable: 0}}
  template:
    spec:
      containers: [{name: web, image: "web:1"}, {name: log, image: "log:1"}]
      volumes: [{name: tmp, emptyDir: {}}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: web, namespace: other}
data: {"on": "yes", mode: "0644", day: "2030-01-01", lines: "a\nb\n", face: "😀 <&>", empty: "", word: "null", odd: "\n\t a\n ", next: "a\x85b", del: "\x7f"}
---
apiVersion: example.com/v1
kind: Queue
metadata: {name: web-jobs}
spec: {size: 9007199254740993, ratio: 0.5, items: [{name: a}]}
`

func patched(patches ...spokev1.BundlePatch) ([]*bundle.Object, error) {
	return bundle.Manifests(&spokev1.BundleSpec{Artifact: &spokev1.Artifact{}, Patches: patches}, sourcetest.Archive(sourcetest.Files{"a.yaml": patchable}), "shop")
}

func ofKind(kind, patch string) spokev1.BundlePatch {
	return spokev1.BundlePatch{Name: "mine", Target: &spokev1.ObjectSelector{Kind: kind}, Patch: patch}
}

func TestPatches(t *testing.T) {
	has := func(text string) OmegaMatcher { return ContainSubstring(text) }
	for name, c := range map[string]struct {
		patch spokev1.BundlePatch
		want  OmegaMatcher
	}{
		"containers merge by name":    {ofKind("Deployment", "spec: {template: {spec: {containers: [{name: web, image: 'web:2'}]}}}"), And(has("web:2"), has("log:1"), has("emptyDir: {}"))},
		"an item is deleted":          {ofKind("Deployment", "spec: {template: {spec: {containers: [{name: log, $patch: delete}]}}}"), And(has("web:1"), Not(has("log")))},
		"null deletes a field":        {ofKind("Deployment", "spec: {replicas: null}"), Not(has("replicas"))},
		"an object is deleted":        {ofKind("Queue", "$patch: delete"), Not(has("Queue"))},
		"an unknown list is replaced": {ofKind("Queue", "spec: {items: [{name: b}]}"), And(has("name: b"), Not(has("name: a")))},
		"a target's name counts":      {ofKind("Deployment", "kind: Any\nmetadata: {name: any}\nspec: {replicas: 3}"), And(has("replicas: 3"), Not(has("ny")))},
		"a quoted number stays text":  {ofKind("Deployment", "metadata: {labels: {tier: '1', new: 'true'}}"), And(has(`tier: "1"`), has(`new: "true"`))},
		"a number replaces text":      {ofKind("Deployment", "spec: {strategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 10%}}}"), And(has("maxSurge: 1\n"), has("maxUnavailable: 10%"))},
		"with CRLF":                   {ofKind("Deployment", "spec:\r\n  replicas: 3\r\n"), has("replicas: 3")},
		"as JSON":                     {ofKind("Deployment", `{"spec": {"replicas": 3}}`), has("replicas: 3")},
		"with an alias":               {ofKind("Deployment", "metadata: {labels: &l {a: b}, annotations: *l}"), has("annotations:\n    a: b")},
		"a target that selects none":  {ofKind("Job", "spec: {replicas: 3}"), has("replicas: 1")},
		"documents that name their objects": {
			spokev1.BundlePatch{Patch: "kind: Deployment\nmetadata: {name: web, namespace: shop}\nspec: {replicas: 3}\n---\nkind: Queue\nmetadata: {name: web-jobs}\nspec: {ratio: 2}"},
			And(has("replicas: 3"), has("ratio: 2")),
		},
		"operations in YAML": {ofKind("Deployment", "- {op: replace, path: /spec/replicas, value: 3}\n- {op: remove, path: /spec/template/spec/containers/1}"), And(has("replicas: 3"), Not(has("log")))},
		"operations in JSON": {ofKind("Deployment", `[{"op": "add", "path": "/metadata/labels/example.com~1a", "value": "b"}]`), has("example.com/a: b")},
	} {
		t.Run(name, func(t *testing.T) { NewWithT(t).Expect(asYAML(patched(c.patch))).To(c.want) })
	}
}

func TestAPatchChangesNothingElse(t *testing.T) {
	want, _ := asYAML(patched())
	for _, patch := range []string{"metadata: {labels: {absent: null}}", "[{op: copy, from: /kind, path: /kind}]"} {
		got, err := patched(ofKind("", patch))
		for _, obj := range got {
			if len(obj.GetLabels()) == 0 {
				obj.SetLabels(nil)
			}
		}
		NewWithT(t).Expect(asYAML(got, err)).To(Equal(want), patch)
	}
}

func TestPatchesThatAreRefused(t *testing.T) {
	doubling := "- {op: copy, from: /spec, path: /spec/a}\n- {op: copy, from: /spec, path: /spec/b}\n"
	for range 5 {
		doubling += doubling
	}
	for want, patch := range map[string]spokev1.BundlePatch{
		"a JSON patch needs a target":     {Name: "mine", Patch: "[{op: remove, path: /spec}]"},
		"it needs a target":               {Name: "mine", Patch: "spec: {replicas: 3}"},
		"no object of that kind and name": {Name: "mine", Patch: "kind: Deployment\nmetadata: {name: wbe}"},
		"Deployment web: ":                ofKind("Deployment", "[{op: remove, path: /spec/absent}]"),
		"needs a metadata.name":           ofKind("Deployment", "[{op: remove, path: /metadata/name}]"),
		"copy":                            ofKind("Deployment", doubling),
		"target: ":                        ofKind("(", "spec: {}"),
		"neither a strategic merge patch": ofKind("Deployment", "replicas=3"),
		"excessive aliasing":              ofKind("Deployment", "spec: {}\n---\n"+aliasBomb()),
	} {
		t.Run(want, func(t *testing.T) {
			NewWithT(t).Expect(patched(patch)).Error().To(And(failsWith("patches[mine]: "), failsWith(want)))
		})
	}
}

func TestWhatATargetSelects(t *testing.T) {
	objects, _ := patched()
	for target, want := range map[spokev1.ObjectSelector]string{
		{}: "DCQ", {Name: "web"}: "DC", {Name: "web.*"}: "DCQ", {Kind: "Queue|ConfigMap"}: "CQ", {Group: "apps", Version: "v1"}: "D",
		{Namespace: "shop"}: "DQ", {LabelSelector: "tier=front"}: "D", {LabelSelector: "!tier"}: "CQ", {AnnotationSelector: "tier"}: "",
	} {
		selects, err := bundle.Select(&target, "shop")
		NewWithT(t).Expect(err).NotTo(HaveOccurred())
		var got []byte
		for _, obj := range objects {
			if selects(obj) {
				got = append(got, obj.GetKind()[0])
			}
		}
		NewWithT(t).Expect(string(got)).To(Equal(want), "%+v", target)
	}
}
