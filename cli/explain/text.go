package explain

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/hubward/hubward/cli/output"
)

// Text returns the reasons, and then what the cluster gets.
func (e explanation) Text(style output.Style) string {
	var facts output.Table
	facts.Add("Policy:", e.Policy)
	facts.Add("Cluster:", e.Cluster)
	if e.Selected {
		facts.Add("Selected:", "yes: "+e.Placement)
	} else {
		facts.Add("Selected:", "no: "+e.Placement)
	}
	if e.Picked != "" {
		facts.Add("Picked:", e.Picked)
	}
	sections := []string{e.Hub.Warning(style), facts.Text(style)}
	for _, o := range e.Objects {
		sections = append(sections, o.text(style, e.Hub.Stopped())...)
	}
	return output.Sections(sections...)
}

func (o object) text(style output.Style, hubStopped bool) []string {
	var facts output.Table
	facts.Add("Object:", o.Name)
	if hubStopped {
		facts.Add("The hub:", "is not running; once it does, it "+o.Why)
		facts.Add("Last reported:", o.Reported)
	} else {
		facts.Add("The hub:", o.Why)
		facts.Add("Reported:", o.Reported)
	}
	if o.State != "" {
		facts.Add("Standing:", string(o.State))
	}
	problems := output.Table{Header: "PROBLEM\tNODE\tMESSAGE"}
	for _, cause := range o.Causes {
		problems.Add(cause.Reason, cause.Node, cause.Message)
	}
	return []string{facts.Text(style), problems.Text(style), o.contentsText(style), o.Gets.text(style, "It gets:"), o.Next.text(style, "Held back:")}
}

func (r *rendering) text(style output.Style, title string) string {
	if r == nil {
		return ""
	}
	var (
		facts     output.Table
		overrides []string
	)
	for _, i := range r.Overrides {
		overrides = append(overrides, fmt.Sprintf("spec.overrides[%d]", i))
	}
	facts.Add(title, "revision "+r.Revision)
	facts.Add("Overrides:", cmp.Or(strings.Join(overrides, ", "), "none"))
	for _, name := range r.Shared {
		facts.Add("Shared:", name)
	}
	for _, name := range r.Local {
		facts.Add("Its own:", name)
	}
	var spec strings.Builder
	_ = output.Encode(&spec, output.YAML, r.Spec) // It is JSON that the hub's code has made.
	var text strings.Builder
	text.WriteString(facts.Text(style) + "Spec:\n")
	shown := spec.String()
	if r.isBundle {
		shown = cut(shown)
	}
	for line := range strings.Lines(shown) {
		text.WriteString("  " + line)
	}
	return text.String()
}
