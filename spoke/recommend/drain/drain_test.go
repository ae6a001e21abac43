package drain

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	. "github.com/onsi/gomega/gstruct"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

func parse[T any](t *testing.T, format string, args ...any) (value *T) {
	t.Helper()
	NewWithT(t).Expect(yaml.UnmarshalStrict(fmt.Appendf(nil, format, args...), &value)).To(Succeed())
	return value
}

// fourNodes returns the nodes a to d, with four cores each.
func fourNodes(t *testing.T, specOfD string) *Cluster {
	c := New()
	for name, spec := range map[string]string{"a": "", "b": "", "c": "", "d": specOfD} {
		c.AddNode(parse[corev1.Node](t, `{metadata: {name: %s, labels: {name: %[1]s}}, spec: {%s},
status: {allocatable: {cpu: 4, memory: 8Gi, pods: 110}, conditions: [{type: Ready, status: "True"}]}}`, name, spec))
	}
	return c
}

func TestPlan(t *testing.T) {
	const (
		owned, daemon = "ownerReferences: [{kind: ReplicaSet, controller: true}]", "ownerReferences: [{kind: DaemonSet, controller: true}]"
		gpu           = "taints: [{key: gpu, effect: NoSchedule}]"
	)
	type pod struct {
		node           string
		cores          int
		metadata, spec string
	}
	for name, tc := range map[string]struct {
		specOfD    string
		pods       []pod
		candidates string
		stay       map[string]string
	}{
		"the last empty node stays":           {"", nil, "a b c d", map[string]string{"a": "spare"}},
		"a spare for a busy node stays":       {"", []pod{{"a", 3, owned, ""}}, "b c d", map[string]string{"b": "spare"}},
		"busy nodes with room need no spare":  {"", []pod{{"a", 2, owned, ""}, {"b", 2, owned, ""}}, "c d", nil},
		"the only node of its kind stays":     {gpu, nil, "c d", map[string]string{"d": "spare"}},
		"a cordoned node is no spare":         {"unschedulable: true", nil, "a b c d", map[string]string{"a": "spare"}},
		"a pod fits elsewhere":                {"", []pod{{"d", 1, owned, ""}}, "d", nil},
		"daemons take room, and do not move":  {"", []pod{{"a", 4, daemon, ""}, {"b", 4, daemon, ""}, {"c", 4, daemon, ""}, {"d", 1, owned, ""}}, "d", map[string]string{"d": "fits on no other"}},
		"the room is given away once":         {"", []pod{{"a", 3, owned, ""}, {"b", 3, owned, ""}, {"c", 3, owned, ""}, {"d", 1, owned, ""}, {"d", 1, owned, ""}, {"d", 1, owned, ""}, {"d", 1, owned, ""}}, "d", map[string]string{"d": "fits on no other"}},
		"a node that takes the pods stays":    {"", []pod{{"a", 1, owned, ""}, {"b", 1, owned, ""}, {"c", 1, owned, ""}, {"d", 1, owned, ""}}, "a b c d", map[string]string{"a": "needed for", "b": "spare"}},
		"a pod selects its node":              {"", []pod{{"d", 1, owned, "nodeSelector: {name: d}"}}, "d", map[string]string{"d": "fits on no other"}},
		"the only room is tainted":            {gpu, []pod{{"a", 4, owned, ""}, {"b", 4, owned, ""}, {"c", 1, owned, ""}}, "c", map[string]string{"c": "fits on no other"}},
		"a bare pod":                          {"", []pod{{"d", 1, "", ""}}, "d", map[string]string{"d": "no controller"}},
		"a pod that must be apart":            {"", []pod{{"d", 1, owned, "affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{}]}}"}}, "d", map[string]string{"d": "not checked"}},
		"a pending pod is about to land here": {"", []pod{{"", 1, owned, "nodeSelector: {name: d}"}}, "d", map[string]string{"d": "needed for"}},
	} {
		t.Run(name, func(t *testing.T) {
			c := fourNodes(t, tc.specOfD)
			for i, p := range tc.pods {
				c.AddPod(parse[corev1.Pod](t, `{metadata: {namespace: shop, name: p%d, %s}, spec: {nodeName: %q, containers: [{resources: {requests: {cpu: %d}}}], %s}}`, i, p.metadata, p.node, p.cores, p.spec))
			}
			want := Keys{}
			for node, why := range tc.stay {
				want[node] = ContainSubstring(why)
			}
			NewWithT(t).Expect(c.Plan(strings.Fields(tc.candidates))).To(MatchAllKeys(want))
		})
	}
}

func TestAClaimedVolumeKeepsANode(t *testing.T) {
	for name, tc := range map[string]struct {
		nodes, phase string
		used         bool
		stay         Keys
	}{
		"with its pod":       {"d", "Bound", true, Keys{"d": ContainSubstring("fits on no other")}},
		"with no pod":        {"d", "Bound", false, Keys{"d": ContainSubstring("claim shop/data")}},
		"the last of a zone": {"c, d", "Bound", false, Keys{"c": ContainSubstring("claim shop/data")}},
		"not once released":  {"d", "Released", false, Keys{}},
	} {
		t.Run(name, func(t *testing.T) {
			c := fourNodes(t, "")
			c.AddVolume(parse[corev1.PersistentVolume](t, `{status: {phase: %s}, spec: {claimRef: {namespace: shop, name: data},
nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: name, operator: In, values: [%s]}]}]}}}}`, tc.phase, tc.nodes))
			if tc.used {
				c.AddPod(parse[corev1.Pod](t, `{metadata: {namespace: shop, ownerReferences: [{kind: StatefulSet, controller: true}]},
spec: {nodeName: d, volumes: [{name: v, persistentVolumeClaim: {claimName: data}}]}}`))
			}
			NewWithT(t).Expect(c.Plan([]string{"c", "d"})).To(MatchAllKeys(tc.stay))
		})
	}
}
