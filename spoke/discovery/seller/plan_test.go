package seller

import (
	"fmt"
	"math/rand/v2"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/market"
	"github.com/hubward/hubward/spoke/slim"
)

func waiting(n int64, nodeSelector map[string]string) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "hubward-x"}}
	pod.Spec = corev1.PodSpec{NodeSelector: nodeSelector, Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: cpus(n)}}}}
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Reason: corev1.PodReasonUnschedulable}}
	slimmed, _ := slim.Transform(pod)
	return slimmed.(*corev1.Pod)
}

func TestWhereALoanKeepsItsRoom(t *testing.T) {
	type (
		pods   = []*corev1.Pod
		byNode = map[string]int64
	)
	nodes, full := []*corev1.Node{machine("a", "all"), machine("b", "all", "b"), machine("c")}, pods{running("own", "a", 4), running("own", "b", 8)}
	for name, tc := range map[string]struct {
		pods       pods
		held, want byNode
		handed     int
		tried      string
		short      []string
	}{
		"on the emptiest node":                         {pods: pods{running("own", "a", 1)}, want: byNode{"b": 4}},
		"where it is already":                          {pods: pods{running("own", "a", 1)}, held: byNode{"a": 4}, want: byNode{"a": 4}},
		"on several if it must":                        {pods: pods{running("own", "a", 5), running("own", "b", 6)}, want: byNode{"a": 3, "b": 1}},
		"less what its pods have taken":                {pods: pods{running("hubward-x", "b", 3)}, held: byNode{"a": 4}, want: byNode{"a": 1}},
		"a waiting pod gets some of it":                {pods: append(pods{waiting(3, nil)}, full...), held: byNode{"a": 4}, want: byNode{"a": 1}, handed: 1},
		"but not one that may not go there":            {pods: append(pods{waiting(3, map[string]string{"b": "true"})}, full...), held: byNode{"a": 4}, want: byNode{"a": 4}},
		"or on the next node if it has not taken that": {pods: pods{waiting(2, nil), running("own", "a", 6), running("own", "b", 6)}, held: byNode{"a": 2, "b": 2}, tried: "a", want: byNode{"a": 2, "b": 0}, handed: 1},
		"nor one that waits for something else":        {pods: pods{waiting(3, nil)}, held: byNode{"a": 4}, want: byNode{"a": 4}},
		"it is short once the provider has taken it":   {pods: pods{running("own", "a", 7), running("own", "b", 8)}, held: byNode{"a": 4}, want: byNode{"a": 1}, short: []string{market.CPU, market.Memory}},
		"it leaves a node that is gone":                {pods: pods{running("own", "b", 8)}, held: byNode{"gone": 4}, want: byNode{"a": 4}},
	} {
		t.Run(name, func(t *testing.T) {
			g, held := NewWithT(t), map[string]market.Amounts{}
			for node, n := range tc.held {
				held[node] = market.AmountsOf(cpus(n))
			}
			p := planHolds(measure(nodes, tc.pods, []spokev1.Allocation{sold("x", "all", 4)}), map[string]map[string]market.Amounts{"x": held}, sets.New(handOver{node: tc.tried}))["x"]
			got, handed := byNode{}, 0
			for node, h := range p.holds {
				got[node], handed = h.amounts[market.CPU]/1000, handed+len(h.handed)
			}
			g.Expect(got).To(Equal(tc.want))
			g.Expect(handed).To(Equal(tc.handed))
			g.Expect(p.short).To(ConsistOf(tc.short))
		})
	}
}

// A plan that differed from its own outcome would replace placeholders for ever.
func TestAPlanForWhatWasAdmittedFitsAndStays(t *testing.T) {
	for seed := range uint64(300) {
		g, random := NewWithT(t), rand.New(rand.NewPCG(seed, 0))
		var (
			nodes []*corev1.Node
			loans []spokev1.Allocation
			held  = map[string]map[string]market.Amounts{}
		)
		for i := range 4 {
			nodes = append(nodes, machine(fmt.Sprint(i), fmt.Sprint(random.IntN(3)), fmt.Sprint(random.IntN(3))))
		}
		for i := range 12 {
			group, n := fmt.Sprint(random.IntN(3)), 1+random.Int64N(5)
			if _, refusal := admit(asking("", group, n), over(group), measure(nodes, nil, loans), noon); refusal != nil {
				continue
			}
			name, used := fmt.Sprintf("%02d", i), map[string]int64{}
			loans = append(loans, sold(name, group, n))
			for loan, p := range planHolds(measure(nodes, nil, loans), held, nil) {
				now := map[string]market.Amounts{}
				for node, h := range p.holds {
					now[node], used[node] = h.amounts, used[node]+h.amounts[market.CPU]
				}
				g.Expect(p.short).To(BeEmpty(), "seed %d", seed)
				if loan != name {
					g.Expect(now).To(Equal(held[loan]), "seed %d", seed)
				}
				held[loan] = now
			}
			g.Expect(used).To(HaveEach(BeNumerically("<=", 8000)), "seed %d", seed)
		}
	}
}
