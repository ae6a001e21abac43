package podset

import (
	"regexp"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/advice"
)

func TestOwns(t *testing.T) {
	long, longer := strings.Repeat("a", 52), strings.Repeat("b", 60)
	index := NewIndex()
	index.Add("shop", "api-7d9f8c6b5d-alien", labels.Set{"app": "other"})
	index.Add("shop", "api-canary-7d9f8c6b5d-x7k2p", labels.Set{"app": "api"})
	index.Add("shop", "gadget-main-pool-1", labels.Set{"app": "gadget"})
	index.Add("shop", longer[:58]+"mine1", labels.Set{"app": longer})
	index.Add("shop", longer[:58]+"other", labels.Set{"app": "sibling"})

	for _, tc := range []struct {
		kind, name, pod string
		want            bool
	}{
		{"Deployment", "api", "api-7d9f8c6b5d-x7k2p", true},
		{"Deployment", "api", "api-5c6d7f8b-x7k2p", true},
		{"Deployment", "api", "api-gateway-7d9f8c6b5d-x7k2p", false},
		{"Deployment", "api", "api-gateway-x7k2p", false},
		{"Deployment", "api", "api-29012345-x7k2p", false}, // A CronJob's.
		{"Deployment", "api", "api-0", false},
		{"Deployment", "api", "api-7d9f8c6b5d-alien", false},
		{"Deployment", "api", "api-canary-7d9f8c6b5d-x7k2p", false},
		{"Deployment", "a.i", "api-7d9f8c6b5d-x7k2p", false},
		{"Deployment", long, long + "-7d9f8x7k2p", true},
		{"Deployment", long + "-eu-west", (long + "-eu-west")[:58] + "x7k2p", true},
		{"Deployment", longer, longer[:58] + "mine1", true},
		{"Deployment", longer, longer[:58] + "x7k2p", false}, // It may have been the sibling's.
		{"StatefulSet", "db", "db-12", true},
		{"StatefulSet", "db", "db-1-0", false},
		{"StatefulSet", longer, longer + "-0", true},
		{"DaemonSet", "log", "log-x7k2p", true},
		{"DaemonSet", "log", "log-agent-x7k2p", false},
		{"Widget", "gadget", "gadget-7d9f8c6b5d-x7k2p", true},
		{"Widget", "gadget", "gadget-main-pool-1", true},
		{"Widget", "gadget", "gadget-main-pool-2", false},
	} {
		ref := spokev1.TargetReference{APIVersion: "apps/v1", Kind: tc.kind, Namespace: "shop", Name: tc.name}
		if tc.kind == "Widget" {
			ref.APIVersion = "example.com/v1"
		}
		set := Of(&advice.Workload{Ref: ref, Selector: labels.Set{"app": tc.name}.AsSelector()}, index)
		if got := set.Owns(tc.pod); got != tc.want {
			t.Errorf("%s %s owns %s: got %v", tc.kind, tc.name, tc.pod, got)
		}
		if tc.want && !regexp.MustCompile("^(?:"+set.Pattern()+")$").MatchString(tc.pod) {
			t.Errorf("the pattern %s misses %s", set.Pattern(), tc.pod)
		}
	}
}

func TestIsForeign(t *testing.T) {
	g, index := NewWithT(t), NewIndex()
	index.Add("shop", "live", labels.Set{"app": "api"})
	index.Nodes, index.Departed.Pods = sets.New("here"), sets.New(types.NamespacedName{Namespace: "shop", Name: "deleted"})
	pods := Selected("shop", labels.SelectorFromSet(labels.Set{"app": "api"}), index)
	foreign := func() []bool {
		return []bool{pods.IsForeign("live", "there"), pods.IsForeign("deleted", "there"), pods.IsForeign("unknown", "there"), pods.IsForeign("unknown", "here"), pods.IsForeign("unknown", "")}
	}
	g.Expect(foreign()).To(Equal([]bool{false, false, true, false, false}), "the spoke may have missed a deletion")
	index.Departed.Complete = true
	g.Expect(foreign()).To(Equal([]bool{false, false, true, true, true}))
	g.Expect(Selected("shop", labels.Nothing(), index).IsForeign("unknown", "there")).To(BeFalse())
}
