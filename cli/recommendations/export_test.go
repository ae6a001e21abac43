package recommendations

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/yaml"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/advice"
	"github.com/hubward/hubward/internal/kinds"
)

func TestAnExportedPatchMatchesOneWorkload(t *testing.T) {
	for patchType, data := range map[string]string{
		advice.StrategicPatch: `{"spec": {"replicas": 2}}`, advice.JSONPatch: `[{"op": "add", "path": "/spec/replicas", "value": 2}]`,
	} {
		for name, tc := range map[string]struct {
			namespaces []string
			omit       bool
			want       string
		}{
			"beside a namesake in default":        {[]string{"shop", "default"}, false, "2 8"},
			"beside a namesake with no namespace": {[]string{"shop", ""}, false, "2 8"},
			"not its namesake alone":              {[]string{"default"}, false, "no resource matches"},
			"with no namespace, if asked":         {[]string{"", "bank"}, true, "2 8"},
		} {
			t.Run(patchType+" "+name, func(t *testing.T) {
				g, dir, rec := NewWithT(t), t.TempDir(), adviceOf("daily")[0]
				rec.Status.Patch = &spokev1.Patch{Target: rec.Spec.TargetRef, Type: patchType, Data: data}
				for range 2 {
					g.Expect(exporter{dir, tc.omit}.addToComponent(rec)).Error().NotTo(HaveOccurred())
				}
				var manifests []byte
				for _, namespace := range tc.namespaces {
					manifests = fmt.Appendf(manifests, "---\n{apiVersion: apps/v1, kind: Deployment, metadata: {name: api, namespace: %q}, spec: {replicas: 8}}\n", namespace)
				}
				g.Expect(os.WriteFile(filepath.Join(dir, "apps.yaml"), manifests, 0o644)).To(Succeed())
				g.Expect(os.WriteFile(filepath.Join(dir, "kustomization.yaml"), []byte("resources: [apps.yaml]\ncomponents: [shop]"), 0o644)).To(Succeed())

				built, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(filesys.MakeFsOnDisk(), dir)
				if err != nil {
					g.Expect(err).To(MatchError(ContainSubstring(tc.want)))
					return
				}
				var replicas []string
				for _, workload := range built.Resources() {
					n, _ := workload.GetFieldValue("spec.replicas")
					replicas = append(replicas, fmt.Sprint(n))
				}
				g.Expect(strings.Join(replicas, " ")).To(Equal(tc.want))
			})
		}
	}
}

func TestAnOverrideKeepsEarlierExportsAndFollowsTheTemplatesPatches(t *testing.T) {
	g, dir := NewWithT(t), t.TempDir()
	var path string
	for _, patch := range []spokev1.BundlePatch{{Name: "api", Patch: "old"}, {Name: "web", Patch: "web"}, {Name: "api", Patch: "new"}} {
		var err error
		path, err = addToBundle(dir, &spokev1.BundleChange{
			Source: spokev1.TargetReference{Kind: "ClusterBundlePolicy", Name: "shop"}, Cluster: "edge-1", Patch: patch, After: []string{"sizes", "removed", "web"},
		})
		g.Expect(err).NotTo(HaveOccurred())
	}
	data, err := os.ReadFile(path)
	g.Expect(string(data), err).To(HavePrefix("# Put this at the end of spec.overrides of the clusterbundlepolicy shop"))
	var overrides []hubv1.Override
	g.Expect(yaml.UnmarshalStrict(data, &overrides)).To(Succeed())
	g.Expect(overrides).To(ConsistOf(HaveField("ClusterNames", []string{"edge-1"})))

	for template, want := range map[string]string{`{"patches": [{"name": "sizes", "patch": "own"}]}`: "own web new", `{}`: "web new"} {
		patched, err := kinds.Named("ClusterBundle").Patch([]byte(template), overrides[0].Patch.Raw)
		g.Expect(err).NotTo(HaveOccurred())
		var spec spokev1.BundleSpec
		g.Expect(yaml.UnmarshalStrict(patched, &spec)).To(Succeed())
		var order []string
		for _, p := range spec.Patches {
			order = append(order, p.Patch)
		}
		g.Expect(strings.Join(order, " ")).To(Equal(want))
	}
}
