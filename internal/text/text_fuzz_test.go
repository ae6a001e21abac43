package text

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode"
)

// FuzzLine holds that a line is printable, fits its limit in JSON, and is not
// changed by a second pass.
func FuzzLine(f *testing.F) {
	f.Add("a\x1b[2J\u202e<\"\xff\u2028", uint8(9))
	f.Fuzz(func(t *testing.T, s string, room uint8) {
		limit := len(ellipsis) + int(room)
		line := Line(s, limit)
		encoded, err := json.Marshal(line)
		if err != nil || len(encoded)-len(`""`) > limit || Line(line, limit) != line || strings.ContainsFunc(line, func(r rune) bool { return !unicode.IsPrint(r) }) {
			t.Errorf("got %s (%v) for the limit %d", encoded, err, limit)
		}
	})
}
