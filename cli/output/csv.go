package output

import (
	"strings"

	"github.com/hubward/hubward/internal/text"
)

// CSV is the format of a command that also prints for spreadsheets.
const CSV Format = "csv"

// CSVText puts an apostrophe before text that a spreadsheet would take for a formula. Control
// characters become spaces, because CSV is printed on terminals too.
func CSVText(s string) string {
	if s = text.Printable(s, ""); strings.IndexAny(strings.TrimLeft(s, " "), "=+-@") == 0 {
		return "'" + s
	}
	return s
}
