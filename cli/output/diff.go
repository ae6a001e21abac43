package output

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/pmezard/go-difflib/difflib"
)

// Diff returns the unified diff of two texts, of which either may be empty.
func Diff(before, after []byte) string {
	lines := func(data []byte) []string { return slices.Collect(strings.Lines(string(data))) }
	diff, _ := difflib.GetUnifiedDiffString(difflib.UnifiedDiff{A: lines(before), B: lines(after), Context: 3}) // A buffer cannot fail.
	return diff
}

var diffTones = map[byte]Tone{'+': Good, '-': Bad}

// PaintDiff indents a diff, and colours its lines.
func (s Style) PaintDiff(indent, diff string) string {
	var out strings.Builder
	for line := range strings.Lines(diff) {
		fmt.Fprintf(&out, "%s%s\n", indent, s.Paint(cmp.Or(diffTones[line[0]], Plain), strings.TrimSuffix(line, "\n")))
	}
	return out.String()
}
