package nodes

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/tuned"
)

// reading is a sysctl's value on a node, or else why that is not known.
type reading struct {
	Value   string `json:"value,omitempty"`
	Unknown string `json:"unknown,omitempty"`

	// SetBy is the Tuning that keeps the value.
	SetBy string `json:"setBy,omitempty"`
}

// sysctl returns what the agent has read back from a file under /proc/sys. It never returns what a
// Tuning only asks for.
func (n *Node) sysctl(file string) reading {
	status, change := n.change(file)
	if change == nil {
		return reading{Unknown: n.whyUnread(file)}
	}
	r := reading{SetBy: status.Name}
	last := fmt.Sprintf("the agent last read %q, but ", tuned.Compact(change.Value))
	_, counterpart := n.change(tuned.Counterpart(file))
	switch {
	case change.Original == nil && change.Value == "":
		r.Unknown = "the agent does not report the value, because it is secret or its original is lost"
	case change.Value == "":
		r.Unknown = "the agent has not read a value back for the Tuning " + status.Name
	case n.doubt != "":
		r.Unknown = last + n.doubt
	case n.bootID != "" && status.Record.BootID != "" && n.bootID != status.Record.BootID:
		r.Unknown = last + "the node has rebooted since"
	case !n.isKept(status):
		r.Unknown = last + "the Tuning " + status.Name + " is failing or changing there"
	case counterpart != nil && counterpart.Value != "" && counterpart.Value != "0":
		r.Unknown = last + "the kernel sets it to 0 when " + tuned.Name(counterpart.Path) + " is written"
	default:
		r.Value = tuned.Compact(change.Value)
	}
	return r
}

// isKept reports whether the agent keeps an entry's values in effect. One that only waits for a
// restart has its sysctls already.
func (n *Node) isKept(status spokev1.NodeEntryStatus) bool {
	isCurrent := slices.ContainsFunc(n.state.Spec.Entries, func(e spokev1.NodeEntry) bool { return e.Source == status.Source && e.Hash == status.Hash })
	return isCurrent && (status.State == spokev1.StateReady || status.Reason == reasons.RebootRequired || status.Reason == reasons.KubeletRestartRequired)
}

// change returns the agent's record of a file under any of its names, or nil.
func (n *Node) change(file string) (spokev1.NodeEntryStatus, *spokev1.NodeChange) {
	for _, status := range n.state.Status.Entries {
		if status.Kind != spokev1.TuningKind || status.Record == nil {
			continue
		}
		for _, change := range status.Record.Changes {
			if tuned.Identity(change.Path) == tuned.Identity(file) {
				return status, &change
			}
		}
	}
	return spokev1.NodeEntryStatus{}, nil
}

func (n *Node) whyUnread(file string) string {
	if n.doubt != "" {
		return n.doubt
	}
	for _, entry := range n.state.Spec.Entries {
		status := n.reported(entry.Source)
		switch {
		case entry.Kind != spokev1.TuningKind:
		case status.Hash == entry.Hash && (status.Record == nil || status.Record.Incomplete):
			return "the agent's report has no list of what the Tuning " + entry.Name + " has set"
		case asksFor(entry, file):
			return "the Tuning " + entry.Name + " asks for it, and the agent has not set it"
		}
	}
	return "no Tuning has set it, and the agent reads only what it sets"
}

func asksFor(entry spokev1.NodeEntry, file string) bool {
	for key := range entry.Sysctls {
		if setting, err := tuned.Sysctl(key, ""); err == nil && tuned.Identity(setting.File) == tuned.Identity(file) {
			return true
		}
	}
	return false
}

// question is one --sysctl: a key to show, and perhaps a value that it must or must not have.
type question struct {
	key, file string

	value            string
	compares, differ bool
}

func parseQuestion(text string) (question, error) {
	var q question
	q.key, q.value, q.compares = strings.Cut(text, "=")
	q.key, q.differ = strings.CutSuffix(q.key, "!")
	setting, err := tuned.Sysctl(strings.TrimSpace(q.key), q.value)
	if err != nil || setting.IsPattern() || strings.ContainsAny(setting.File, "<>! \t") || q.differ && !q.compares || q.compares && (q.value == "" || q.value[0] == '=') {
		return q, fmt.Errorf("--sysctl %q is none of KEY, KEY=VALUE and KEY!=VALUE, with one key such as vm.swappiness", text)
	}
	q.key, q.file = tuned.Name(setting.File), setting.File
	return q, nil
}

// rulesOut reports whether a reading is known to fail the comparison.
func (q question) rulesOut(r reading) bool {
	return q.compares && r.Unknown == "" && tuned.SameValue(r.Value, q.value) == q.differ
}
