package kubelet

import "testing"

func TestExpand(t *testing.T) {
	variables := map[string]string{"A": "a", "B": "$(A)"}
	for text, want := range map[string]string{
		"--x=$(A)/$(A)": "--x=a/a",
		"$(B)":          "$(A)",
		"$(UNKNOWN)":    "$(UNKNOWN)",
		"$$(A)":         "$(A)",
		"$$$(A)":        "$a",
		"$A $(A":        "$A $(A",
	} {
		if got := expand(text, variables); got != want {
			t.Errorf("expand(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestRelocate(t *testing.T) {
	box := sandbox{
		paths:     map[string]string{"/host": "/nodes/a", "/host/run": "/scratch"},
		addresses: map[string]string{":8080": "127.0.0.1:20000"},
	}
	for value, want := range map[string]string{
		"/host":       "/nodes/a",
		"/host/":      "/nodes/a",
		"/host/etc":   "/nodes/a/etc",
		"/host/run/x": "/scratch/x",
		"/hostile":    "/hostile",
		"host":        "host",
		":8080":       "127.0.0.1:20000",
		":80":         ":80",
	} {
		if got := box.relocate(value); got != want {
			t.Errorf("relocate(%q) = %q, want %q", value, got, want)
		}
	}
}
