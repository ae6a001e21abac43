package tuned

import (
	"strings"
	"testing"
)

// FuzzVariables holds that expansion ends, stays within its bound however
// variables and functions multiply, and leaves plain text alone.
func FuzzVariables(f *testing.F) {
	f.Add("${a}${a}", "${b}${b}", "x")
	f.Add(`${f:join:${a}:\:}`, `\${b}`, "${f:")
	f.Add("${f:f:${f:f:${f:f:${b}}}}", "}", strings.Repeat("${a}", 100))
	f.Fuzz(func(t *testing.T, text, a, b string) {
		double := func(_ string, args []string) (string, error) { return strings.Repeat(strings.Join(args, ""), 2), nil }
		got, err := expand(text, map[string]string{"a": a, "b": b}, double)
		switch {
		case err != nil:
		case len(got) > maxExpansion:
			t.Errorf("expanded to %d bytes", len(got))
		case !strings.Contains(text, "${") && got != text:
			t.Errorf("%q became %q", text, got)
		}
	})
}
