// Package text makes text fit for a status, an event or a terminal.
package text

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

const ellipsis = "..."

// Line returns s as one Printable line that takes at most limit bytes in JSON.
func Line(s string, limit int) string {
	s = Printable(s, "")
	size, cut := 0, 0
	for i, r := range s {
		if size+len(ellipsis) <= limit {
			cut = i
		}
		if size += encodedSize(r); size > limit {
			return s[:cut] + ellipsis
		}
	}
	return s
}

func encodedSize(r rune) int {
	switch r {
	case '<', '>', '&':
		return len(`\u003c`)
	case '"', '\\':
		return len(`\"`)
	default:
		return utf8.RuneLen(r)
	}
}

// Count returns "1 node" or "2 nodes".
func Count[N ~int | ~int32](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Some joins the first items with commas, and counts those beyond the limit.
func Some(items []string, limit int) string {
	if len(items) > limit {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:limit], ", "), len(items)-limit)
	}
	return strings.Join(items, ", ")
}

// Printable returns s with a space for each character that could steer a terminal,
// except for those in keep.
func Printable(s, keep string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) || strings.ContainsRune(keep, r) {
			return r
		}
		return ' '
	}, s)
}
