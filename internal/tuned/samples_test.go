package tuned

import (
	"os"
	"path/filepath"
	"testing"

	"sigs.k8s.io/yaml"
)

func TestOperatorProfiles(t *testing.T) { checkProfiles(t, "testdata/operator.yaml") }

func TestOperatorsOwnSamples(t *testing.T) {
	dir := os.Getenv("HUBWARD_SAMPLES")
	if dir == "" {
		t.Skip("HUBWARD_SAMPLES is not set")
	}
	samples, err := filepath.Glob(filepath.Join(dir, "node-tuning-operator", "*.yaml"))
	if err != nil || len(samples) == 0 {
		t.Fatalf("HUBWARD_SAMPLES has no node-tuning-operator/*.yaml (%v)", err)
	}
	checkProfiles(t, samples...)
}

// checkProfiles resolves the profiles in manifests of the Node Tuning Operator.
func checkProfiles(t *testing.T, paths ...string) {
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			var manifest struct {
				Spec struct{ Profile []struct{ Data string } }
			}
			data, err := os.ReadFile(path)
			if err == nil {
				err = yaml.Unmarshal(data, &manifest)
			}
			if err != nil || len(manifest.Spec.Profile) == 0 {
				t.Fatalf("found no profile (%v)", err)
			}
			included := map[string]string{"openshift-node": "", "openshift-control-plane": "", "openshift-dummy": ""}
			for _, profile := range manifest.Spec.Profile {
				resolved, err := Resolve("main", testNode(profile.Data, included))
				if err != nil || len(resolved.Sections)+len(resolved.Notes) > 0 {
					t.Errorf("the built-in engine does not take all of it: %s", describe(resolved, err))
				}
				for _, s := range resolved.Settings {
					if integer(s.Value) == nil && s.File != hugepagesEnabled {
						t.Errorf("%s is %q", Name(s.File), s.Value)
					}
				}
			}
		})
	}
}
