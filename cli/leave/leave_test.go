package leave

import (
	"io"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/internal/settings"
)

func TestASpokeThatHasYetToStartLeavesOnlyIfItHasAHub(t *testing.T) {
	scheme := runtime.NewScheme()
	types := runtime.NewSchemeBuilder(corev1.AddToScheme, appsv1.AddToScheme, spokev1.AddToScheme)
	if err := types.AddToScheme(scheme); err != nil {
		t.Fatal(err)
	}
	byType := func(obj client.Object) []string { return []string{string(obj.(*corev1.Secret).Type)} }
	for hub, want := range map[string]string{"{address: 'hub.example.com:443'}": "true", "{}": ""} {
		configMap := &corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Namespace: names.SpokeNamespace, Name: names.SpokeConfigMap},
			Data:       map[string]string{settings.Key: "nodeAgent: {image: agent}\nhub: " + hub},
		}
		cluster := fake.NewClientBuilder().WithScheme(scheme).WithObjects(configMap, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: metav1.NamespaceSystem}}).WithIndex(&corev1.Secret{}, "type", byType).Build()
		d := &departure{cluster: cluster, namespace: configMap.Namespace, out: io.Discard, notes: io.Discard}
		plan, err := d.readPlan(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		if err := d.run(t.Context(), plan); err != nil {
			t.Fatal(err)
		}
		if err := cluster.Get(t.Context(), client.ObjectKeyFromObject(configMap), configMap); err != nil {
			t.Fatal(err)
		}
		if got := configMap.Annotations[spokev1.LeftAnnotation]; got != want {
			t.Errorf("with the hub %s, the annotation is %q, want %q", hub, got, want)
		}
	}
}

func TestTheUninstallThatLeavePrintsIsForTheSameCluster(t *testing.T) {
	for want, kube := range map[string]*genericclioptions.ConfigFlags{
		"":                       {KubeConfig: new(""), Context: new("")},
		" --kube-context edge-1": {KubeConfig: new(""), Context: new("edge-1")},
		" --kubeconfig 'my fleet' --kube-context a": {KubeConfig: new("my fleet"), Context: new("a")},
	} {
		var notes strings.Builder
		d := &departure{namespace: names.SpokeNamespace, helmFlags: clusterFlags(kube, "--kube-context"), notes: &notes}
		d.printNextSteps(&leavePlan{release: "spoke"})
		if want = "helm uninstall spoke --namespace hubward-spoke" + want + "\n"; !strings.HasSuffix(notes.String(), want) {
			t.Errorf("it says %q, want it to end in %q", notes.String(), want)
		}
	}
}

func TestLeavePrintsTheCommandThatRestoresTheLabels(t *testing.T) {
	hub := &genericclioptions.ConfigFlags{KubeConfig: new(""), Context: new("the hub")}
	printed := func(labels map[string]string) string {
		var out strings.Builder
		d := &departure{hubKubectlFlags: clusterFlags(hub, "--context"), out: &out}
		d.printLabels(&leavePlan{spoke: &hubv1.Spoke{ObjectMeta: metav1.ObjectMeta{Name: "edge-1", Labels: labels}}})
		return out.String()
	}
	const want = "  kubectl label spoke edge-1 example.com/pilot= region=eu --overwrite --context 'the hub'\n"
	if got := printed(map[string]string{"region": "eu", "example.com/pilot": ""}); !strings.Contains(got, want) {
		t.Errorf("it says %q, want %q in it", got, want)
	}
	if got := printed(nil); got != "" {
		t.Errorf("of a Spoke with no labels, it says %q", got)
	}
}

func TestANodeIsRestoredOnlyOnItsAgentsWord(t *testing.T) {
	// Each entry is a Tuning's name, or empty for none.
	state := func(generation, observed int64, asked, answered string) *spokev1.NodeState {
		s := &spokev1.NodeState{ObjectMeta: metav1.ObjectMeta{Name: "node-a", Generation: generation}}
		s.Status.ObservedGeneration = observed
		if asked != "" {
			s.Spec.Entries = []spokev1.NodeEntry{{Source: spokev1.Source{Kind: spokev1.TuningKind, Name: asked}}}
		}
		if answered != "" {
			s.Status.Entries = []spokev1.NodeEntryStatus{{Source: spokev1.Source{Kind: spokev1.TuningKind, Name: answered}}}
		}
		return s
	}
	unbooted := state(2, 2, "", "doomed")
	unbooted.Status.Entries[0].Reason = reasons.RebootRequired
	for name, c := range map[string]struct {
		event watch.EventType
		state *spokev1.NodeState
		want  [3]int // pending, restored, abandoned
	}{
		"it is still undoing":            {watch.Modified, state(2, 2, "", "doomed"), [3]int{1, 0, 0}},
		"it never answered":              {watch.Modified, state(2, -1, "", ""), [3]int{1, 0, 0}},
		"it only has yet to reboot":      {watch.Modified, unbooted, [3]int{0, 1, 0}},
		"it has nothing left":            {watch.Modified, state(2, 2, "", ""), [3]int{0, 1, 0}},
		"it has only what is kept":       {watch.Modified, state(2, 2, "own", "own"), [3]int{0, 1, 0}},
		"the spoke has given up on it":   {watch.Deleted, state(2, 1, "", "doomed"), [3]int{0, 0, 1}},
		"its NodeState goes once undone": {watch.Deleted, state(2, 2, "", ""), [3]int{0, 1, 0}},
	} {
		u := newRestoreProgress([]client.Object{&spokev1.Tuning{ObjectMeta: metav1.ObjectMeta{Name: "own"}}})
		u.observe(watch.Added, state(1, 1, "doomed", "doomed"))
		u.observe(c.event, c.state)
		if got := [3]int{len(u.pending), len(u.restored), len(u.abandoned)}; got != c.want {
			t.Errorf("%s: pending, restored and abandoned are %v, want %v", name, got, c.want)
		}
	}
}
