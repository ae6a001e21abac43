package diff

import (
	"cmp"
	"fmt"
	"path"
	"strings"

	"github.com/hubward/hubward/cli/liveness"
	"github.com/hubward/hubward/cli/output"
	"github.com/hubward/hubward/internal/text"
)

// effects are what `hubward diff` prints.
type effects struct {
	Hub      liveness.Status `json:"hub"`
	Policies []effect        `json:"policies"`

	// Warnings say where a policy would stall.
	Warnings []string `json:"warnings,omitempty"`
}

// effect is what happens to the clusters of one policy.
type effect struct {
	Policy    string     `json:"policy"`
	Changes   []changeOf `json:"changes"`
	Unchanged int        `json:"unchanged"`
	Suspended bool       `json:"suspended,omitempty"`
	Braked    bool       `json:"braked,omitempty"`

	// Picked are the clusters that a policy with placement.pick would have.
	Picked []string `json:"picked,omitempty"`

	// RelabelHeld is true if the brake would hold the Spokes' new labels.
	RelabelHeld bool `json:"relabelHeld,omitempty"`

	// OutsideWindow counts the affected places whose maintenance window is closed now.
	OutsideWindow int `json:"outsideWindow,omitempty"`
}

// changeOf is a change, and the places that it happens to.
type changeOf struct {
	Verb   string  `json:"verb"`
	Places []place `json:"places"`
	Fault  string  `json:"fault,omitempty"`
	Diff   string  `json:"diff,omitempty"`

	// Objects are those of a bundle that the change affects. Diff then leaves out its manifests.
	Objects []objectChange `json:"objects,omitempty"`

	// Notes say what Objects cannot be trusted for, or why there are none.
	Notes []string `json:"notes,omitempty"`
}

// place is a cluster, or a namespace that was bought on it.
type place struct {
	Cluster   string `json:"cluster"`
	Namespace string `json:"namespace,omitempty"`
	Stage     string `json:"stage,omitempty"`
}

func (p place) String() string {
	if p.Stage != "" {
		return path.Join(p.Cluster, p.Namespace) + " (stage " + p.Stage + ")"
	}
	return path.Join(p.Cluster, p.Namespace)
}

func (e effect) count(verb string) (n int) {
	for _, c := range e.Changes {
		if c.Verb == verb {
			n += len(c.Places)
		}
	}
	return n
}

func (all effects) Text(style output.Style) string {
	var sections []string
	for _, e := range all.Policies {
		sections = append(sections, e.text(style))
	}
	var warnings strings.Builder
	for _, warning := range all.Warnings {
		fmt.Fprintln(&warnings, style.Paint(output.Caution, "Warning:"), warning)
	}
	return output.Sections(all.Hub.Warning(style), cmp.Or(output.Sections(sections...), "No cluster is affected.\n"), warnings.String())
}

var actionTones = map[string]output.Tone{"added": output.Good, "changed": output.Bold, "removed": output.Bad, "stays": output.Caution}

func (o objectChange) text(style output.Style) string {
	line := style.Paint(actionTones[o.Action], o.Action+":") + " " + output.Line(o.Object)
	if o.Hook {
		line += " (a hook)"
	} else if o.Action == "stays" {
		line += " (it leaves the bundle, and is not deleted)"
	}
	return "    " + line + "\n" + style.PaintDiff("      ", o.Diff)
}

func (e effect) text(style output.Style) string {
	var out strings.Builder
	out.WriteString(style.Paint(output.Bold, e.Policy) + ":")
	for _, verb := range verbs {
		if n := e.count(verb); n > 0 {
			fmt.Fprintf(&out, " %d to %s,", n, verb)
		}
	}
	fmt.Fprintf(&out, " %d unchanged\n", e.Unchanged)
	if len(e.Picked) > 0 {
		fmt.Fprintf(&out, "  picks: %s\n", strings.Join(e.Picked, ", "))
	}
	for _, c := range e.Changes {
		var places []string
		for _, p := range c.Places {
			places = append(places, p.String())
		}
		fmt.Fprintf(&out, "  %s: %s\n", c.Verb, strings.Join(places, ", "))
		if c.Fault != "" {
			fmt.Fprintf(&out, "    %s\n", output.Line(c.Fault))
		}
		out.WriteString(style.PaintDiff("    ", c.Diff))
		for _, o := range c.Objects {
			out.WriteString(o.text(style))
		}
		for _, note := range c.Notes {
			fmt.Fprintf(&out, "    %s\n", output.Line(note))
		}
	}
	if e.Suspended {
		out.WriteString("  The policy is suspended, so none of this happens until it is resumed.\n")
	}
	if len(e.Picked) > 0 && e.count("lose") > 0 {
		out.WriteString("  A copy waits for its replacement to be ready, but at most ten minutes on a cluster that is no longer granted.\n")
	}
	if e.Braked {
		out.WriteString("  The brake will hold the withdrawal until it is confirmed.\n")
	}
	if e.RelabelHeld {
		out.WriteString("  The brake will hold the new labels until they are confirmed.\n")
	}
	if e.OutsideWindow > 0 {
		fmt.Fprintf(&out, "  The maintenance window of %s is closed now.\n", text.Count(e.OutsideWindow, "cluster"))
	}
	return out.String()
}
