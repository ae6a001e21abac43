package nodes

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/hubward/hubward/cli/output"
	"github.com/hubward/hubward/cli/remote"
	"github.com/hubward/hubward/internal/text"
)

// namedNodes is how many nodes a row of unknown values names, unless the style is wide.
const namedNodes = 3

// listing is what `hubward nodes` prints. Its lists are never null in JSON.
type listing struct {
	Nodes []listed `json:"nodes"`

	// Unknown are the nodes that may or may not have the values that --sysctl asks for.
	// RuledOut counts those that are known not to.
	Unknown  []listed `json:"unknown"`
	RuledOut int      `json:"ruledOut"`

	Unanswered remote.Failures `json:"unanswered"`

	questions []question
}

type listed struct {
	Cluster string `json:"cluster"`
	Node

	Sysctls map[string]reading `json:"sysctls,omitempty"`
}

func newListing(answers []remote.Answer[[]Node], failures remote.Failures, questions []question) listing {
	l := listing{Nodes: []listed{}, Unknown: []listed{}, Unanswered: append(remote.Failures{}, failures...), questions: questions}
	for _, answer := range answers {
		for _, node := range answer.Value {
			one := listed{answer.Cluster, node, map[string]reading{}}
			for _, q := range questions {
				one.Sysctls[q.key] = node.sysctl(q.file)
			}
			switch {
			case slices.ContainsFunc(questions, func(q question) bool { return q.rulesOut(one.Sysctls[q.key]) }):
				l.RuledOut++
			case slices.ContainsFunc(questions, func(q question) bool { return q.compares && one.Sysctls[q.key].Unknown != "" }):
				l.Unknown = append(l.Unknown, one)
			default:
				l.Nodes = append(l.Nodes, one)
			}
		}
	}
	return l
}

// Text returns the nodes, and then why values are unknown.
func (l listing) Text(style output.Style) string {
	header := append([]string{"CLUSTER", "NODE", "READY", "RUNTIME", "PROFILE", "STATE"}, l.keys()...)
	table := output.Table{Header: strings.Join(append(header, "MESSAGE", "RUNTIME VERSION", "KUBELET", "KERNEL", "OS", "CONFIGS"), "\t"), Wide: 5, Empty: "There are no nodes."}
	var summary string
	if slices.ContainsFunc(l.questions, func(q question) bool { return q.compares }) {
		table.Empty = ""
		summary = fmt.Sprintf("Of %s: %d matching, %d not matching, %d unknown.\n", text.Count(len(l.Nodes)+l.RuledOut+len(l.Unknown), "node"), len(l.Nodes), l.RuledOut, len(l.Unknown))
	}
	for _, n := range l.Nodes {
		cells := []string{n.Cluster, n.Name, string(n.Ready), n.Runtime, n.profile(), string(n.State)}
		for _, key := range l.keys() {
			cells = append(cells, cmp.Or(n.Sysctls[key].Value, "unknown"))
		}
		var configs []string
		for _, c := range n.Configs {
			configs = append(configs, strings.ToLower(c.Kind)+"/"+c.Name)
		}
		table.Add(append(cells, n.Message, n.RuntimeVersion, n.KubeletVersion, n.KernelVersion, n.OSImage, strings.Join(configs, ","))...)
	}
	return output.Sections(table.Text(style), l.unknownValues(style), summary)
}

func (l listing) keys() (keys []string) {
	for _, q := range l.questions {
		if !slices.Contains(keys, q.key) {
			keys = append(keys, q.key)
		}
	}
	return keys
}

// unknownValues has a row for each sysctl and cause, or in a wide style for each node.
func (l listing) unknownValues(style output.Style) string {
	table := output.Table{Header: "UNKNOWN\tON\tBECAUSE"}
	for _, key := range l.keys() {
		unknown := slices.DeleteFunc(slices.Concat(l.Nodes, l.Unknown), func(n listed) bool { return n.Sysctls[key].Unknown == "" })
		for _, group := range output.GroupBy(unknown, func(n listed) string { return n.Sysctls[key].Unknown }) {
			var names []string
			for _, n := range group {
				names = append(names, n.Cluster+"/"+n.Name)
			}
			if !style.Wide {
				names = []string{text.Some(names, namedNodes)}
			}
			for _, on := range names {
				table.Add(key, on, group[0].Sysctls[key].Unknown)
			}
		}
	}
	return table.Text(style)
}

func (n Node) profile() string {
	if n.Profile != "" && !n.ProfileInEffect {
		return n.Profile + " (unconfirmed)"
	}
	return n.Profile
}
