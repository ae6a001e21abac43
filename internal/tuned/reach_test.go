package tuned

import (
	"strings"
	"testing"
)

func TestReach(t *testing.T) {
	for include, want := range map[string]string{
		"":                            "main",
		"a":                           "a b main",
		"-b; gone":                    "a b main",
		"${f:virt_check:c:gone}":      "c main",
		"cloud-${f:exec:cat:/x}":      "cloud-x cloud-y main",
		"cloud-${f:virt_check:x:y}":   "cloud-x cloud-y main",
		"openshift-node":              "main throughput-performance",
		"balanced":                    "main",
		"c,${f:cpuinfo_check:A:a,b:}": "a b c main",
	} {
		files := map[string]*File{"c": nil}
		for name, include := range map[string]string{"main": include, "a": "b", "b": "a", "cloud-x": "", "cloud-y": "", "throughput-performance": ""} {
			var err error
			if files[name], err = Parse("[main]\ninclude=" + include); err != nil {
				t.Fatal(err)
			}
		}
		if got := strings.Join(Reach("main", files), " "); got != want {
			t.Errorf("include=%s: got %s, want %s", include, got, want)
		}
	}
}
