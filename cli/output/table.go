package output

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/cli-runtime/pkg/printers"

	"github.com/hubward/hubward/internal/text"
)

const maxLineBytes = 1024

// Line returns untrusted text as one printable line of bounded length.
func Line(s string) string { return text.Line(s, maxLineBytes) }

// Table lines up text that may come from a spoke.
type Table struct {
	// Header has the columns' names, with tabs between them. It may be empty.
	Header string

	// Wide is how many columns, from the right, only a wide style shows.
	Wide int

	// Empty is shown in place of a table with no rows.
	Empty string

	rows [][]string
}

// Add appends a row.
func (t *Table) Add(cells ...string) {
	row := make([]string, len(cells))
	for i, cell := range cells {
		row[i] = cmp.Or(Line(cell), "-")
	}
	t.rows = append(t.rows, row)
}

// Text returns the table's lines, or "" if it has nothing to show.
func (t *Table) Text(style Style) string {
	if len(t.rows) == 0 {
		return strings.TrimPrefix(t.Empty+"\n", "\n")
	}
	var out strings.Builder
	w := printers.GetNewTabWriter(&out)
	write := func(row []string, tone func(string) Tone) {
		if !style.Wide {
			row = row[:len(row)-t.Wide]
		}
		painted := make([]string, len(row))
		for i, cell := range row {
			painted[i] = style.Paint(tone(cell), cell)
		}
		fmt.Fprintln(w, strings.Join(painted, "\t"))
	}
	if t.Header != "" {
		write(strings.Split(t.Header, "\t"), func(string) Tone { return Bold })
	}
	for _, row := range t.rows {
		write(row, toneOf)
	}
	_ = w.Flush() // A Builder cannot fail.
	return out.String()
}

// Sections joins those that are not empty, with a blank line between them.
func Sections(sections ...string) string {
	return strings.Join(slices.DeleteFunc(sections, func(s string) bool { return s == "" }), "\n")
}
