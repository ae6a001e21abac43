package nodes

import (
	"context"
	"errors"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/cli/output"
	"github.com/hubward/hubward/cli/remote"
	"github.com/hubward/hubward/internal/names"
)

const swappiness = "/proc/sys/vm/swappiness"

// fixture is a node on which a running agent keeps vm.swappiness at 5, for a profile.
type fixture struct {
	node   corev1.Node
	state  spokev1.NodeState
	agent  corev1.Pod
	config spokev1.RegistryConfig
	hidden bool
}

func (f *fixture) status() *spokev1.NodeEntryStatus { return &f.state.Status.Entries[0] }

func (f *fixture) unmanage() { f.state.Spec.Entries, f.state.Status.Entries = nil, nil }

func read(t *testing.T, change func(*fixture)) Node {
	g, f, source := NewWithT(t), &fixture{}, spokev1.Source{Kind: spokev1.TuningKind, Name: "swap"}
	f.node.Name, f.state.Name, f.config.Name = "a", "a", "mirror"
	f.node.Status.NodeInfo = corev1.NodeSystemInfo{ContainerRuntimeVersion: "containerd://2.1.4", BootID: "boot"}
	f.node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
	f.state.Spec.Entries = []spokev1.NodeEntry{{Source: source, Hash: "1", Profile: &spokev1.ProfileChoice{Name: "database"}}}
	f.state.Status.Entries = []spokev1.NodeEntryStatus{{Source: source, Hash: "1", State: spokev1.StateReady, Record: &spokev1.NodeEntryRecord{
		BootID: "boot", Changes: []spokev1.NodeChange{{Path: swappiness, Value: "5", Original: new("60")}},
	}}}
	f.agent.ObjectMeta = metav1.ObjectMeta{Namespace: names.Agent, Name: "agent", OwnerReferences: []metav1.OwnerReference{{Kind: "DaemonSet", Name: names.Agent, Controller: new(true)}}}
	f.agent.Spec.NodeName, f.agent.Status.Conditions = "a", []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
	change(f)

	scheme := runtime.NewScheme()
	g.Expect(errors.Join(corev1.AddToScheme(scheme), spokev1.AddToScheme(scheme))).To(Succeed())
	c := fake.NewClientBuilder().WithScheme(scheme).WithObjects(&f.node, &f.state, &f.agent, &f.config).WithInterceptorFuncs(interceptor.Funcs{
		List: func(ctx context.Context, c client.WithWatch, list client.ObjectList, opts ...client.ListOption) error {
			if _, isStates := list.(*spokev1.NodeStateList); isStates && f.hidden {
				return apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("no"))
			}
			return c.List(ctx, list, opts...)
		},
	}).Build()
	nodes, err := Read(t.Context(), c, labels.Everything())
	g.Expect(nodes, err).To(HaveLen(1))
	return nodes[0]
}

func TestAValueIsKnownOnlyWhileAnAgentKeepsIt(t *testing.T) {
	for name, c := range map[string]struct {
		change  func(*fixture)
		state   spokev1.State
		unknown string
	}{
		"in effect": {func(*fixture) {}, spokev1.StateReady, ""},
		"before a reboot for boot arguments": {func(f *fixture) {
			f.status().State, f.status().Reason = spokev1.StateProgressing, reasons.RebootRequired
		}, spokev1.StateProgressing, ""},
		"with no agent":    {func(f *fixture) { f.agent.Status.Conditions = nil }, Unknown, `last read "5", but the node's agent is not running`},
		"on a silent node": {func(f *fixture) { f.node.Status.Conditions[0].Status = corev1.ConditionUnknown }, Unknown, "stopped reporting"},
		"after a reboot":   {func(f *fixture) { f.node.Status.NodeInfo.BootID = "next" }, spokev1.StateReady, "rebooted"},
		"after an edit":    {func(f *fixture) { f.state.Spec.Entries[0].Hash = "2" }, spokev1.StateProgressing, "failing or changing"},
		"after a failure":  {func(f *fixture) { f.status().State = spokev1.StateFailed }, spokev1.StateFailed, "failing or changing"},
		"that is only asked for": {func(f *fixture) {
			f.state.Spec.Entries[0].Sysctls, f.status().State, f.status().Record.Changes = map[string]spokev1.SysctlValue{"vm/swappiness": "5"}, spokev1.StateFailed, nil
		}, spokev1.StateFailed, "asks for it"},
		"that the kernel refused": {func(f *fixture) { f.status().Record.Changes[0].Value = "" }, spokev1.StateReady, "has not read a value back"},
		"that is secret":          {func(f *fixture) { f.status().Record.Changes[0] = spokev1.NodeChange{Path: swappiness} }, spokev1.StateReady, "secret"},
		"in too large a record":   {func(f *fixture) { f.status().Record = &spokev1.NodeEntryRecord{Incomplete: true} }, spokev1.StateReady, "has no list"},
		"with no Tuning":          {(*fixture).unmanage, Unmanaged, "no Tuning has set it"},
		"of an earlier Node":      {func(f *fixture) { f.state.OwnerReferences = []metav1.OwnerReference{{UID: "old"}} }, Unmanaged, "no Tuning has set it"},
		"without the right":       {func(f *fixture) { f.hidden = true }, Unknown, "you may not list the cluster's NodeStates"},
	} {
		t.Run(name, func(t *testing.T) {
			g, node := NewWithT(t), read(t, c.change)
			g.Expect(node.State).To(Equal(c.state))
			g.Expect(node.ProfileInEffect).To(Equal(c.state == spokev1.StateReady))
			if c.unknown == "" {
				g.Expect(node.sysctl(swappiness)).To(Equal(reading{Value: "5", SetBy: "swap"}))
			} else {
				g.Expect(node.sysctl(swappiness)).To(And(HaveField("Value", ""), HaveField("Unknown", ContainSubstring(c.unknown))))
			}
		})
	}
}

func TestAValueThatItsCounterpartMayHaveClearedIsUnknown(t *testing.T) {
	node := read(t, func(f *fixture) {
		f.status().Record.Changes = []spokev1.NodeChange{{Path: "/proc/sys/vm/dirty_ratio", Value: "20"}, {Path: "/proc/sys/vm/dirty_bytes", Value: "8192"}}
	})
	NewWithT(t).Expect(node.sysctl("/proc/sys/vm/dirty_ratio").Unknown).To(ContainSubstring("when vm.dirty_bytes is written"))
}

func TestAStateIncludesWhatNeverReachesTheAgent(t *testing.T) {
	for name, c := range map[string]struct {
		count   spokev1.NodeCount
		problem string
		want    spokev1.State
	}{
		"a conflict":                 {spokev1.NodeCount{Total: 2, Ready: 1, Failed: 1}, "a", spokev1.StateFailed},
		"another node's":             {spokev1.NodeCount{Total: 1, Failed: 1}, "b", Unmanaged},
		"of every node of a runtime": {spokev1.NodeCount{Total: 200, Unsupported: 200}, "b", spokev1.StateUnsupported},
		"of some unnamed nodes":      {spokev1.NodeCount{Total: 200, Ready: 100, Failed: 100}, "b", Unknown},
	} {
		node := read(t, func(f *fixture) {
			f.unmanage()
			c.count.Runtime = "containerd"
			f.config.Status.Nodes, f.config.Status.Problems = []spokev1.NodeCount{c.count}, []spokev1.NodeProblem{{Node: c.problem, State: spokev1.StateFailed}}
		})
		NewWithT(t).Expect(node.State).To(Equal(c.want), name)
	}
}

func TestAComparisonListsTheUnknownToo(t *testing.T) {
	g := NewWithT(t)
	answers := []remote.Answer[[]Node]{
		{Cluster: "five", Value: []Node{read(t, func(*fixture) {})}},
		{Cluster: "ten", Value: []Node{read(t, func(f *fixture) { f.status().Record.Changes[0].Value = "10" })}},
		{Cluster: "bare", Value: []Node{read(t, (*fixture).unmanage)}},
	}
	shown := func(text string) string {
		q, err := parseQuestion(text)
		g.Expect(err).NotTo(HaveOccurred())
		return newListing(answers, nil, []question{q}).Text(output.Style{})
	}
	g.Expect(shown("vm/swappiness=5")).To(MatchRegexp(`^CLUSTER .*\nfive +a +True +containerd +database +Ready +5 +-\n\n` +
		`UNKNOWN .*\nvm.swappiness +bare/a +no Tuning .*\n\nOf 3 nodes: 1 matching, 1 not matching, 1 unknown.\n$`))
	g.Expect(shown("vm.swappiness!=5")).To(And(MatchRegexp(`\nten +a `), Not(ContainSubstring("five")), ContainSubstring("bare/a")))
	g.Expect(shown("vm.swappiness")).To(MatchRegexp(`five .* 5 .*\nten .* 10 .*\nbare .* Unmanaged +unknown `))
}
