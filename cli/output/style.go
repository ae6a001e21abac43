package output

import (
	"io"

	"k8s.io/cli-runtime/pkg/printers"
)

// Style is how text is laid out for people.
type Style struct {
	// Wide shows the columns that are usually left out.
	Wide bool

	Colour bool
}

// StyleOf allows colour only on a terminal, and never under NO_COLOR.
func StyleOf(out io.Writer, format Format) Style {
	return Style{Wide: format == Wide, Colour: printers.AllowsColorOutput(out)}
}

// Tone is the parameter of an ANSI colour sequence. All have two digits, so coloured
// columns line up.
type Tone string

// The tones. Colour only repeats what the text says.
const (
	Plain   Tone = "39"
	Bold    Tone = "01"
	Good    Tone = "32"
	Caution Tone = "33"
	Bad     Tone = "31"
)

// Paint returns the text in a tone, if the style has colour.
func (s Style) Paint(tone Tone, text string) string {
	if !s.Colour {
		return text
	}
	return "\x1b[" + string(tone) + "m" + text + "\x1b[0m"
}

// toneOf returns the tone of a table cell that holds a state.
func toneOf(cell string) Tone {
	switch cell {
	case "True", "Ready", "Active":
		return Good
	case "Unknown", "Progressing", "Waiting", "Paused", "Unreachable", "Orphaned":
		return Caution
	case "False", "Failed":
		return Bad
	default:
		return Plain
	}
}
