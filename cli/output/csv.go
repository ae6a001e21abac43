package output

import "strings"

// CSV is the format of a command that also prints for spreadsheets.
const CSV Format = "csv"

// CSVText puts an apostrophe before text that a spreadsheet would take for a formula.
func CSVText(text string) string {
	if strings.IndexAny(text, "=+-@\t\r") == 0 {
		return "'" + text
	}
	return text
}
