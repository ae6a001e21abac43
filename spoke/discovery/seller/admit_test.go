package seller

import (
	"cmp"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/market"
)

func TestAChangeOfSize(t *testing.T) {
	type amounts = market.Amounts
	size := func(cpu, pods int64) amounts {
		return amounts{market.CPU: cpu, market.Memory: 2 << 30, market.Pods: pods}
	}
	request := func(cpu int64) amounts { return amounts{market.CPU: cpu, market.Memory: 2 << 30} }
	halves := func(f *spokev1.Flavor) {
		f.Spec.Partition.Step = market.List(amounts{market.CPU: 500, market.Memory: 3 << 30})
	}
	dearer := func(f *spokev1.Flavor) { f.Spec.Price = &spokev1.Price{Amount: "1", Currency: "EUR"} }
	for name, tc := range map[string]struct {
		asked, used, want amounts
		flavor            func(*spokev1.Flavor)
		refusal           string
	}{
		"growth brings pods with it":              {asked: request(3000), want: size(3000, 30)},
		"only what has changed is rounded up":     {asked: request(2200), flavor: halves, want: size(2500, 25)},
		"its own share counts as room":            {asked: request(8000), want: size(8000, 80)},
		"more than its nodes have is refused":     {asked: request(9000), refusal: "9 of cpu was asked for, and 8 is left"},
		"so is more than the limit":               {asked: request(4000), flavor: func(f *spokev1.Flavor) { f.Spec.Limit = cpus(3) }, refusal: "3 is left"},
		"growth is a new sale":                    {asked: request(3000), flavor: dearer, refusal: "now costs"},
		"shrinking is not":                        {asked: request(1000), flavor: dearer, want: size(1000, 10)},
		"shrinking keeps the pods that it has":    {asked: request(1000), used: amounts{market.Pods: 14}, want: size(1000, 14)},
		"and never goes below what is in use":     {asked: request(1000), used: amounts{market.CPU: 1500}, refusal: "its pods take 1500m"},
		"a GPU that the limit lacks is not added": {asked: amounts{market.CPU: 2000, market.Memory: 2 << 30, "example.com/gpu": 1}, refusal: "0 is left"},
	} {
		t.Run(name, func(t *testing.T) {
			g, a, f, node := NewWithT(t), sold("x", "all", 2), over("all"), machine("a", "all")
			node.Status.Allocatable[corev1.ResourcePods] = resource.MustParse("110")
			a.Status.Resources, a.Spec.Resources = market.List(size(2000, 20)), market.List(tc.asked)
			if tc.flavor != nil {
				tc.flavor(f)
			}
			got, refusal := admitSize(&a, f, measure([]*corev1.Node{node, machine("b", "other")}, nil, []spokev1.Allocation{a}), tc.used)
			g.Expect(got).To(Equal(tc.want))
			g.Expect(cmp.Or(refusal, &cause{}).message).To(ContainSubstring(tc.refusal))
		})
	}
}

func TestNodesWithGPUsAreLentOnlyWithThem(t *testing.T) {
	withGPU := func(name string, change func(*corev1.Node)) *corev1.Node {
		node := machine(name, "all")
		node.Status.Allocatable["nvidia.com/gpu"] = resource.MustParse("2")
		change(node)
		return node
	}
	plain := machine("plain", "all")
	plain.Status.Allocatable["vpc.amazonaws.com/pod-eni"] = resource.MustParse("9")
	for name, tc := range map[string]struct {
		change          func(*corev1.Node)
		limit, selector string
		cpu             int64
	}{
		"by its name":         {func(*corev1.Node) {}, "0", "all=true,kubernetes.io/hostname notin (gpu)", 8000},
		"by a vendor's label": {func(n *corev1.Node) { n.Labels["nvidia.com/gpu.present"] = "true" }, "0", "all=true,!nvidia.com/gpu.present", 8000},
		"while it is drained": {func(n *corev1.Node) { n.Spec.Unschedulable = true }, "0", "all=true,kubernetes.io/hostname notin (gpu)", 8000},
		"unless it is tainted": {func(n *corev1.Node) {
			n.Spec.Taints = []corev1.Taint{{Key: "nvidia.com/gpu", Effect: corev1.TaintEffectNoSchedule}}
		}, "0", "all=true", 8000},
		"or the limit names them": {func(*corev1.Node) {}, "1", "all=true", 16000},
	} {
		t.Run(name, func(t *testing.T) {
			g, f := NewWithT(t), over("all")
			f.Spec.Limit = corev1.ResourceList{"nvidia.com/gpu": resource.MustParse(tc.limit)}
			s, selector, problem := poolOf(measure([]*corev1.Node{plain, withGPU("gpu", tc.change)}, nil, nil), f)
			g.Expect(problem).To(BeNil())
			g.Expect(selector).To(Equal(tc.selector))
			g.Expect(market.AmountsOf(offerFor(f, s).Available)).To(And(HaveKeyWithValue(market.CPU, tc.cpu), Not(HaveKey("vpc.amazonaws.com/pod-eni"))))
		})
	}
}
