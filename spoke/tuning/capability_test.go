package tuning_test

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/spoke/nodes"
	"github.com/hubward/hubward/spoke/tuning"
)

// specs are Tunings' specs in YAML, by name.
type specs map[string]string

// node takes its own labels, then those of each pod, as "k=v,k=v".
func node(name, own string, pods ...string) *nodes.Node {
	parse := func(s string) map[string]string {
		set, err := labels.ConvertSelectorToLabelsMap(s)
		if err != nil {
			panic(err)
		}
		return set
	}
	byKey := map[string][]string{}
	for _, pod := range pods {
		for key, value := range parse(pod) {
			byKey[key] = append(byKey[key], value)
		}
	}
	return &nodes.Node{Name: name, Labels: parse(own), PodLabel: func(key string) []string { return byKey[key] }}
}

func selections(t testing.TB, all specs, cluster ...*nodes.Node) (in []nodes.Selection) {
	for _, name := range slices.Sorted(maps.Keys(all)) {
		object := &spokev1.Tuning{ObjectMeta: metav1.ObjectMeta{Name: name}}
		if err := yaml.UnmarshalStrict([]byte(all[name]), &object.Spec); err != nil {
			t.Fatal(err)
		}
		in = append(in, nodes.Selection{Object: object, Nodes: slices.DeleteFunc(slices.Clone(cluster), func(n *nodes.Node) bool {
			return object.Spec.NodeSelector != nil && !labels.SelectorFromSet(object.Spec.NodeSelector.MatchLabels).Matches(labels.Set(n.Labels))
		})})
	}
	return in
}

func plan(t *testing.T, all specs, cluster ...*nodes.Node) map[string]nodes.Plan {
	in := selections(t, all, cluster...)
	plans := tuning.Capability{}.Plan(in)
	byName := map[string]nodes.Plan{}
	for i, p := range plans {
		byName[in[i].Object.GetName()] = p
	}
	return byName
}

// describe writes what a Tuning asks of the node "n", and what is wrong with it.
func describe(p nodes.Plan) string {
	var out []string
	if p.Fault != nil {
		out = append(out, "object:"+p.Fault.Reason)
	}
	share, concerned := p.Shares["n"]
	if concerned && share == (nodes.Share{}) {
		out = append(out, "nothing")
	}
	if share.Outranked {
		out = append(out, "outranked")
	}
	if share.Keep {
		out = append(out, "keep")
	}
	if entry := share.Entry; entry != nil {
		for _, key := range slices.Sorted(maps.Keys(entry.Sysctls)) {
			out = append(out, fmt.Sprint(key, "=", entry.Sysctls[key]))
		}
		if entry.Profile != nil {
			var definitions []spokev1.ProfileName
			for _, d := range entry.Profile.Definitions {
				definitions = append(definitions, d.Name)
			}
			out = append(out, fmt.Sprint(entry.Profile.Name, definitions))
		}
	}
	if share.Fault != nil {
		out = append(out, "node:"+share.Fault.Reason)
	}
	return strings.Join(out, " ")
}

func TestShares(t *testing.T) {
	for _, c := range []struct {
		name        string
		specs, want specs
	}{{
		"sysctls merge, and the first by name wins a key in any spelling",
		specs{"a": "sysctls: {vm.x: '1', vm.y: '1 2'}", "b": "sysctls: {vm/x: '2', vm.y: '1  2', vm.z: '3'}", "c": "sysctls: {vm.z: '4'}"},
		specs{"a": "vm.x=1 vm.y=1 2", "b": "vm.y=1  2 vm.z=3 node:Conflict", "c": "node:Conflict"},
	}, {
		"two names of one value conflict",
		specs{"a": "sysctls: {net.ipv4.ip_forward: '1'}", "b": "sysctls: {net.ipv4.conf.all.forwarding: '0'}", "c": "sysctls: {net.ipv4.conf.all.forwarding: '1'}"},
		specs{"a": "net.ipv4.ip_forward=1", "b": "node:Conflict", "c": "net.ipv4.conf.all.forwarding=1"},
	}, {
		"a Tuning is not outranked by a profile that is its own, or includes that",
		specs{
			"a": `{profiles: [{name: top, data: "[main]\ninclude=base"}], recommend: [{profile: top, priority: 1}]}`,
			"b": "{profiles: [{name: base, data: ''}], recommend: [{profile: base, priority: 2}]}", "c": "recommend: [{profile: top, priority: 3}]",
		},
		specs{"a": "top[base top]", "b": "top[base]", "c": "nothing"},
	}, {
		"two spellings conflict within one Tuning too",
		specs{"a": "sysctls: {vm.x: '1', vm/x: '2'}"},
		specs{"a": "vm.x=1 node:Conflict"},
	}, {
		"keys that the kernel resets for each other conflict, unless one is 0",
		specs{"a": "sysctls: {vm.dirty_bytes: '9000'}", "b": "sysctls: {vm.dirty_ratio: '40'}", "c": "sysctls: {vm.dirty_ratio: '0'}"},
		specs{"a": "vm.dirty_bytes=9000", "b": "node:Conflict", "c": "vm.dirty_ratio=0"},
	}, {
		"a Tuning that does not select the node has no say",
		specs{"a": "{nodeSelector: {matchLabels: {role: db}}, sysctls: {vm.x: '1'}, recommend: [{profile: p, priority: 1}]}", "b": "{sysctls: {vm.x: '2'}, recommend: [{profile: q, priority: 2}]}"},
		specs{"a": "", "b": "vm.x=2 q[]"},
	}, {
		"the lowest number wins, and a loser keeps its sysctls",
		specs{"a": "{sysctls: {vm.x: '1'}, recommend: [{profile: p, priority: 20}]}", "b": "recommend: [{profile: q, priority: 30}, {profile: r, priority: 3}]", "c": "recommend: [{profile: s, priority: 4}]"},
		specs{"a": "outranked vm.x=1", "b": "r[]", "c": "outranked"},
	}, {
		"a tie goes to the first Tuning by name, then to its first rule",
		specs{"a": "recommend: [{profile: z, priority: 1}, {profile: m, priority: 1}]", "b": "recommend: [{profile: b, priority: 1}]"},
		specs{"a": "z[]", "b": "outranked"},
	}, {
		"a node gets only the profiles that it may include, and reports to those who define them",
		specs{
			"a":      `{profiles: [{name: p, data: "[main]\ninclude=base"}, {name: spare, data: ""}], recommend: [{profile: p, priority: 1}]}`,
			"lender": `{nodeSelector: {matchLabels: {role: db}}, profiles: [{name: base, data: ""}, {name: other, data: ""}]}`,
			"unused": `profiles: [{name: unused, data: ""}]`,
		},
		specs{"a": "p[base p]", "lender": "p[base]", "unused": ""},
	}, {
		"equal definitions are no conflict",
		specs{"a": `{profiles: [{name: p, data: "[vm]"}], recommend: [{profile: p, priority: 1}]}`, "b": `profiles: [{name: p, data: "[vm]\n"}]`},
		specs{"a": "p[p]", "b": "p[p]"},
	}, {
		"different definitions of an include fail both, and the node keeps its profile, whoever gave it",
		specs{
			"a":       `profiles: [{name: base, data: "[vm]"}]`,
			"b":       `profiles: [{name: base, data: "[disk]"}]`,
			"earlier": `recommend: [{profile: q, priority: 9}]`,
			"held":    `{sysctls: {vm.y: '1'}, recommend: [{profile: q, priority: 9}]}`,
			"plain":   `sysctls: {vm.x: '1'}`,
			"winner":  `{profiles: [{name: p, data: "[main]\ninclude=base"}], recommend: [{profile: p, priority: 1}]}`,
		},
		specs{
			"a": "object:ProfileConflict keep node:ProfileConflict", "b": "object:ProfileConflict keep node:ProfileConflict",
			"earlier": "keep", "held": "keep node:ProfileConflict", "plain": "vm.x=1", "winner": "keep node:ProfileConflict",
		},
	}, {
		"a conflict over a profile that the node does not use holds nothing back",
		specs{"a": `{sysctls: {vm.x: '1'}, profiles: [{name: p, data: "[vm]"}]}`, "b": `profiles: [{name: p, data: "[disk]"}]`},
		specs{"a": "object:ProfileConflict vm.x=1", "b": "object:ProfileConflict"},
	}, {
		"a profile that does not parse shows before any node uses it",
		specs{"a": `profiles: [{name: p, data: "vm.x=1"}]`},
		specs{"a": "object:InvalidProfile"},
	}} {
		t.Run(c.name, func(t *testing.T) {
			for name, p := range plan(t, c.specs, node("n", "role=web")) {
				if got := describe(p); got != c.want[name] {
					t.Errorf("%s: got %q, want %q", name, got, c.want[name])
				}
			}
		})
	}
}

func TestALoserNamesTheWinner(t *testing.T) {
	plans := plan(t, specs{
		"db":   "{sysctls: {vm.x: '1'}, recommend: [{profile: db, priority: 1, match: [{label: db}]}]}",
		"gpu":  "recommend: [{profile: gpu, priority: 2, match: [{label: gpu}]}]",
		"rest": "{sysctls: {vm/x: '2'}, recommend: [{profile: rest, priority: 3}, {profile: spare, priority: 4}]}",
	}, node("1", "db=1"), node("2", "gpu=1"), node("3", "gpu=1"), node("4", ""))

	var object spokev1.Tuning
	plans["rest"].Describe(&object)
	want := []spokev1.Outranked{{Tuning: "gpu", Profile: "gpu", Nodes: 2}, {Tuning: "db", Profile: "db", Nodes: 1}}
	if !slices.Equal(object.Status.Outranked, want) {
		t.Errorf("got %+v", object.Status.Outranked)
	}
	if plans["db"].Describe(&object); len(object.Status.Outranked) > 0 {
		t.Errorf("the winner got %+v", object.Status.Outranked)
	}
	if got := plans["rest"].Shares["4"].Fault.Message; !strings.HasPrefix(got, `vm/x loses to Tuning db, which sets vm.x to "1"`) {
		t.Errorf("got %s", got)
	}
	if shares := plans["gpu"].Shares; shares["2"].Entry != shares["3"].Entry {
		t.Error("nodes that are alike do not share an entry")
	}
}

func TestMatches(t *testing.T) {
	n := node("n", "role=web,zone=a", "app=search", "tier=hot")
	for match, want := range map[string]string{
		"[]":                                       "every node that the Tuning selects",
		"[{label: role}]":                          "node label role",
		"[{label: role, value: ''}]":               "",
		"[{label: app}]":                           "",
		"[{label: role, type: pod}]":               "",
		"[{label: app, value: x, type: pod}]":      "",
		"[{label: gpu}, {label: zone, value: a}]":  "node label zone=a",
		"[{label: role, match: [{label: gpu}]}]":   "",
		"[{label: gpu, match: [{label: role}]}]":   "",
		"[{label: app, type: pod}, {label: role}]": "node label role",
		"[{label: app, type: pod, match: [{label: tier, type: pod}]}]":                                                                   "a pod with label app and a pod with label tier",
		"[{label: role, match: [{label: gpu}, {label: zone, match: [{label: role, match: [{label: app, value: search, type: pod}]}]}]}]": "node label role and node label zone and node label role and a pod with label app=search",
	} {
		got := ""
		if entry := plan(t, specs{"a": "recommend: [{profile: p, priority: 7, match: " + match + "}]"}, n)["a"].Shares["n"].Entry; entry != nil {
			got = strings.TrimPrefix(entry.Profile.Why, "recommend[0] of Tuning a, with priority 7, matches ")
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", match, got, want)
		}
	}
}

func TestPodsThatChangeNoChoiceChangeNoEntry(t *testing.T) {
	all := specs{"a": "recommend: [{profile: p, priority: 1, match: [{label: app, type: pod}, {label: job, type: pod}]}]"}
	want := plan(t, all, node("n", "", "app=1"))["a"].Shares["n"].Entry
	for _, pods := range [][]string{{"other=1", "app=2"}, {"app=1", "job=1"}, {"job=1"}} {
		if got := plan(t, all, node("n", "", pods...))["a"].Shares["n"].Entry; want == nil || !reflect.DeepEqual(got, want) {
			t.Errorf("with pods %v: got %+v, want %+v", pods, got, want)
		}
	}
}

// BenchmarkPlan plans 20 Tunings for 1,000 nodes with 20,000 pods.
func BenchmarkPlan(b *testing.B) {
	all := specs{}
	for i := range 20 {
		all[fmt.Sprint("t", i)] = fmt.Sprintf(`{sysctls: {vm.k%[1]d: '1'}, profiles: [{name: p%[1]d, data: "[sysctl]\nvm.x=1"}],
			recommend: [{profile: p%[1]d, priority: %[1]d, match: [{label: app, value: a%[1]d, type: pod}]}]}`, i)
	}
	var cluster []*nodes.Node
	for i := range 1000 {
		var pods []string
		for j := range 20 {
			pods = append(pods, fmt.Sprintf("app=a%d,team=x,version=1,hash=%d", (i*31+j*j)%200, j))
		}
		cluster = append(cluster, node(fmt.Sprint(i), "role=web", pods...))
	}
	in := selections(b, all, cluster...)
	for b.Loop() {
		tuning.Capability{}.Plan(in)
	}
}
