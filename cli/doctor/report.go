package doctor

import (
	"fmt"
	"strings"

	"github.com/hubward/hubward/cli/output"
)

// Outcome is how a check went.
type Outcome string

// The outcomes. A warning may be harmless; a skipped check has no answer.
const (
	Passed  Outcome = "ok"
	Warning Outcome = "warning"
	Failed  Outcome = "failed"
	Skipped Outcome = "skipped"
)

// Finding is one check's result.
type Finding struct {
	Check   string  `json:"check"`
	Outcome Outcome `json:"outcome"`
	Message string  `json:"message"`
	Fix     string  `json:"fix,omitempty"`
}

// Report is healthy unless a check has failed.
type Report struct {
	Healthy  bool      `json:"healthy"`
	Findings []Finding `json:"findings"`
}

func pass(format string, args ...any) Finding {
	return Finding{Outcome: Passed, Message: fmt.Sprintf(format, args...)}
}

func fail(message, fix string) Finding { return Finding{Outcome: Failed, Message: message, Fix: fix} }

func warn(message, fix string) Finding { return Finding{Outcome: Warning, Message: message, Fix: fix} }

func skip(message string) Finding { return Finding{Outcome: Skipped, Message: message} }

// few names at most three, and counts the rest.
func few(items []string) string {
	if len(items) > 3 {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:3], ", "), len(items)-3)
	}
	return strings.Join(items, ", ")
}

var tones = map[Outcome]output.Tone{Passed: output.Good, Warning: output.Doubted, Failed: output.Bad, Skipped: output.Plain}

// Text returns a line for each check, with its fix below it.
func (r Report) Text(style output.Style) string {
	var (
		out    strings.Builder
		width  int
		counts = map[Outcome]int{}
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
	fmt.Fprintf(&out, "\n%d ok, %d failed, %d with a warning, %d skipped\n", counts[Passed], counts[Failed], counts[Warning], counts[Skipped])
	return out.String()
}
