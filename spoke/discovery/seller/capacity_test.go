package seller

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/market"
	"github.com/hubward/hubward/spoke/slim"
)

var noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

func cpus(n int64) corev1.ResourceList {
	return market.List(market.Amounts{market.CPU: n * 1000, market.Memory: n << 30})
}

// machine has 8 CPUs.
func machine(name string, groups ...string) *corev1.Node {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelHostname: name}}}
	node.Status.Allocatable, node.Status.Conditions = cpus(8), []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
	for _, group := range groups {
		node.Labels[group] = "true"
	}
	return node
}

func running(namespace, node string, n int64) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace}}
	pod.Spec = corev1.PodSpec{NodeName: node, Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: cpus(n)}}}}
	slimmed, _ := slim.Transform(pod)
	return slimmed.(*corev1.Pod)
}

func over(group string) *spokev1.Flavor {
	return &spokev1.Flavor{ObjectMeta: metav1.ObjectMeta{Name: group}, Spec: spokev1.FlavorSpec{
		NodeSelector: &metav1.LabelSelector{MatchLabels: map[string]string{group: "true"}},
	}}
}

func asking(name, group string, n int64) *spokev1.Allocation {
	return &spokev1.Allocation{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spokev1.AllocationSpec{Terms: spokev1.Terms{
		Buyer: "buyer", Flavor: group, Resources: cpus(n), AcceptBy: metav1.NewTime(noon.Add(time.Second)),
		PurchasedAt: new(metav1.NewTime(noon)), ExpiresAt: metav1.NewTime(noon.Add(2 * time.Hour)),
	}}}
}

func sold(name, group string, n int64) spokev1.Allocation {
	a := asking(name, group, n)
	a.Status.Resources, a.Status.NodeSelector, a.Status.Safeguarded = a.Spec.Resources, group+"=true", true
	grant(a)
	return *a
}

func TestWhatIsFreeForAFlavor(t *testing.T) {
	nodes := []*corev1.Node{machine("a", "all"), machine("b", "all", "gpu"), machine("c", "other")}
	ended := sold("x", "all", 4)
	ended.Status.Phase = spokev1.ContractEnded
	for name, tc := range map[string]struct {
		pods     []*corev1.Pod
		loans    []spokev1.Allocation
		all, gpu int64
	}{
		"a pod counts on its node":                  {[]*corev1.Pod{running("own", "a", 3), running("own", "", 5)}, nil, 13, 8},
		"an overcommitted node takes from no other": {[]*corev1.Pod{running("own", "a", 20)}, nil, 8, 8},
		"a loan counts wherever it could land":      {nil, []spokev1.Allocation{sold("x", "all", 4)}, 12, 4},
		"and nowhere else":                          {nil, []spokev1.Allocation{sold("x", "other", 4)}, 16, 8},
		"its pods count once, where they are":       {[]*corev1.Pod{running("hubward-x", "a", 3)}, []spokev1.Allocation{sold("x", "all", 4)}, 12, 7},
		"a pod on a lost node will come back":       {[]*corev1.Pod{running("hubward-x", "lost", 3)}, []spokev1.Allocation{sold("x", "all", 4)}, 12, 4},
		"an ended loan leaves only its pods":        {[]*corev1.Pod{running("hubward-x", "a", 1)}, []spokev1.Allocation{ended}, 15, 8},
		"loans cannot take more than their nodes":   {[]*corev1.Pod{running("own", "b", 6)}, []spokev1.Allocation{sold("x", "gpu", 4), sold("y", "gpu", 4)}, 8, 0},
	} {
		t.Run(name, func(t *testing.T) {
			c := measure(nodes, tc.pods, tc.loans)
			free := func(group string) int64 {
				return c.pool(group, labels.SelectorFromSet(labels.Set{group: "true"})).free[market.CPU] / 1000
			}
			NewWithT(t).Expect([]int64{free("all"), free("gpu")}).To(Equal([]int64{tc.all, tc.gpu}))
		})
	}
}

// Hall's theorem: the loans fit if every set of Flavors has sold no more than its
// nodes have together.
func TestFlavorsThatOverlapAtRandomNeverSellMoreThanFits(t *testing.T) {
	const groups = 4
	accepted := 0
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		var (
			nodes  []*corev1.Node
			masks  []int
			loans  []spokev1.Allocation
			bought [groups]int64
		)
		for i := range 5 {
			mask, node := random.IntN(1<<groups), machine(fmt.Sprint(i))
			for group := range groups {
				node.Labels[fmt.Sprint(group)] = fmt.Sprint(mask>>group&1 == 1)
			}
			nodes, masks = append(nodes, node), append(masks, mask)
		}
		for i := range 30 {
			group, n := random.IntN(groups), 1+random.Int64N(5)
			if _, refusal := admit(asking("", fmt.Sprint(group), n), over(fmt.Sprint(group)), measure(nodes, nil, loans), noon); refusal == nil {
				loans, bought[group] = append(loans, sold(fmt.Sprint(i), fmt.Sprint(group), n)), bought[group]+n
				accepted++
			}
		}
		for set := range 1 << groups {
			var room, promised int64
			for _, mask := range masks {
				room += 8 * int64(min(1, mask&set))
			}
			for group := range groups {
				promised += bought[group] * int64(set>>group&1)
			}
			NewWithT(t).Expect(promised).To(BeNumerically("<=", room), "seed %d", seed)
		}
	}
	NewWithT(t).Expect(accepted).To(BeNumerically(">", 1500))
}

func TestJudge(t *testing.T) {
	c := measure([]*corev1.Node{machine("a", "all")}, nil, []spokev1.Allocation{sold("x", "all", 2)})
	type (
		allocation = *spokev1.Allocation
		flavor     = *spokev1.Flavor
	)
	for want, change := range map[string]func(allocation, flavor){
		"":                     func(_ allocation, f flavor) { f.Spec.Limit = cpus(6) },
		"InsufficientCapacity": func(_ allocation, f flavor) { f.Spec.Limit = cpus(5) },
		"TooLate":              func(a allocation, _ flavor) { a.Spec.AcceptBy.Time = noon.Add(-time.Second) },
		"TooLong":              func(_ allocation, f flavor) { f.Spec.MaxDuration = &metav1.Duration{Duration: time.Hour} },
		"OutsidePartition":     func(_ allocation, f flavor) { f.Spec.Partition.Step = cpus(3) },
		"PriceChanged":         func(_ allocation, f flavor) { f.Spec.Price = &spokev1.Price{Amount: "1", Currency: "EUR"} },
		"NotOnOffer":           func(_ allocation, f flavor) { f.Spec.BuyerSelector = f.Spec.NodeSelector },
		"InvalidRequest":       func(a allocation, _ flavor) { delete(a.Spec.Resources, corev1.ResourceMemory) },
	} {
		a, f := asking("y", "all", 4), over("all")
		change(a, f)
		got := ""
		if _, refusal := admit(a, f, c, noon); refusal != nil {
			got = refusal.reason
		}
		NewWithT(t).Expect(got).To(Equal(want))
	}
}

func TestAHoldOutlivesItsFlavorButAnExtensionNeedsIt(t *testing.T) {
	g, a := NewWithT(t), sold("x", "all", 1)
	a.Spec.ExpiresAt.Time = noon.Add(time.Hour)
	g.Expect(admitExpiry(&a, nil, noon)).To(BeNil())
	a.Spec.ExpiresAt.Time = noon.Add(3 * time.Hour)
	g.Expect(admitExpiry(&a, nil, noon)).NotTo(BeNil())
	g.Expect(admitExpiry(&a, over("all"), noon)).To(BeNil())
	a.Status.Phase = spokev1.ContractHeld
	g.Expect(admitExpiry(&a, nil, noon)).To(BeNil())
}

func TestMixedArchitecturesAreNotOffered(t *testing.T) {
	arm := machine("b", "all")
	arm.Status.NodeInfo.Architecture = "arm64"
	_, _, problem := poolOf(measure([]*corev1.Node{machine("a", "all"), arm}, nil, nil), over("all"))
	NewWithT(t).Expect(problem.message).To(ContainSubstring("kubernetes.io/arch"))
}

func TestRoundingHidesAtMostASixteenthAndNeverAdds(t *testing.T) {
	for amount := int64(2000); amount < 2_000_000; amount += amount/50 + 1 {
		NewWithT(t).Expect(roundDown(market.CPU, amount)).To(And(BeNumerically("<=", amount), BeNumerically(">=", amount-amount/16)))
	}
}
