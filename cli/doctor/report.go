package doctor

import (
	"fmt"
	"strings"

	"github.com/hubward/hubward/cli/output"
)

// outcome is how a check went.
type outcome string

// The outcomes. A warning may be harmless; a skipped check has no answer.
const (
	passed  outcome = "ok"
	warning outcome = "warning"
	failed  outcome = "failed"
	skipped outcome = "skipped"
)

// finding is one check's result.
type finding struct {
	Check   string  `json:"check"`
	Outcome outcome `json:"outcome"`
	Message string  `json:"message"`
	Fix     string  `json:"fix,omitempty"`
}

// report is healthy unless a check has failed.
type report struct {
	Healthy  bool      `json:"healthy"`
	Findings []finding `json:"findings"`
}

func pass(format string, args ...any) finding {
	return finding{Outcome: passed, Message: fmt.Sprintf(format, args...)}
}

func fail(message, fix string) finding { return finding{Outcome: failed, Message: message, Fix: fix} }

func warn(message, fix string) finding { return finding{Outcome: warning, Message: message, Fix: fix} }

func skip(message string) finding { return finding{Outcome: skipped, Message: message} }

// maxListed is how many items a finding names. It counts the rest.
const maxListed = 3

var tones = map[outcome]output.Tone{passed: output.Good, warning: output.Caution, failed: output.Bad, skipped: output.Plain}

// Text returns a line for each check, with its fix below it.
func (r report) Text(style output.Style) string {
	var (
		out    strings.Builder
		width  int
		counts = map[outcome]int{}
	)
	for _, f := range r.Findings {
		width = max(width, len(f.Check))
		counts[f.Outcome]++
	}
	for _, f := range r.Findings {
		fmt.Fprintf(&out, "%s  %-*s  %s\n", style.Paint(tones[f.Outcome], fmt.Sprintf("%-7s", f.Outcome)), width, f.Check, output.Line(f.Message))
		if f.Fix != "" {
			fmt.Fprintf(&out, "%*s%s %s\n", width+11, "", style.Paint(output.Bold, "Fix:"), output.Line(f.Fix))
		}
	}
	fmt.Fprintf(&out, "\n%d ok, %d failed, %d with a warning, %d skipped\n", counts[passed], counts[failed], counts[warning], counts[skipped])
	return out.String()
}
