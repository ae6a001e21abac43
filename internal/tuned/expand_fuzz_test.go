package tuned

import (
	"strings"
	"testing"
)

// FuzzVariables holds that expansion ends, stays within its bound however
// variables and functions multiply, and leaves plain text alone, also in a variable or an argument.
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

		if strings.ContainsAny(a, `$\}`) || len(a) > maxExpansion/10 {
			return
		}
		got, err = expand(`${a}|\${a}|${c}|${f:double:${a}}`, map[string]string{"a": a}, double)
		if want := a + "|${a}|${c}|" + strings.Repeat(strings.ReplaceAll(a, ":", ""), 2); err != nil || got != want {
			t.Errorf("got %q and %v, want %q", got, err, want)
		}
	})
}
