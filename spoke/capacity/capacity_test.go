package capacity

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hubward/hubward/internal/market"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

const gpu = "example.com/gpu"

func list(cpu, memory string) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu), corev1.ResourceMemory: resource.MustParse(memory)}
}

func node(name, architecture string, change func(*corev1.Node)) *corev1.Node {
	n := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}, Status: corev1.NodeStatus{
		Allocatable: list("8", "32Gi"), NodeInfo: corev1.NodeSystemInfo{Architecture: architecture},
		Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
	}}
	if change != nil {
		change(n)
	}
	return n
}

func pod(node, cpu, memory string) *corev1.Pod {
	return &corev1.Pod{Spec: corev1.PodSpec{NodeName: node, Resources: &corev1.ResourceRequirements{Requests: list(cpu, memory)}}}
}

func TestOnlyRoomThatAPodCouldUseCounts(t *testing.T) {
	g := NewWithT(t)
	ended := pod("a", "8", "32Gi")
	ended.Status.Phase = corev1.PodSucceeded
	c := measure([]*corev1.Node{
		node("a", "amd64", nil), node("b", "arm64", nil),
		node("cordoned", "s390x", func(n *corev1.Node) { n.Spec.Unschedulable = true }),
		node("down", "amd64", func(n *corev1.Node) { n.Status.Conditions = nil }),
		node("full", "amd64", func(n *corev1.Node) { n.Status.Allocatable[corev1.ResourcePods] = resource.MustParse("1") }),
		node("accelerated", "amd64", func(n *corev1.Node) {
			n.Spec.Taints, n.Status.Allocatable[gpu] = []corev1.Taint{{Key: gpu, Effect: corev1.TaintEffectNoSchedule}}, resource.MustParse("4")
		}),
	}, []*corev1.Pod{pod("a", "2", "4Gi"), pod("b", "4", "20Gi"), pod("full", "1", "1Gi"), pod("", "99", "99Gi"), ended})

	g.Expect(c.GetNodes()).To(BeEquivalentTo(6))
	g.Expect(c.GetArchitectures()).To(Equal([]string{"amd64", "arm64"}))
	g.Expect(c.GetFree()).To(Equal(market.Amounts{market.CPU: 10_000, market.Memory: 40 << 30, market.Pods: 0, gpu: 4}))
	g.Expect(c.GetAllocatable()).To(HaveKeyWithValue(market.CPU, int64(24_000)))
}

func TestAmountsAreRoundedDownByAtMostASixteenth(t *testing.T) {
	g := NewWithT(t)
	for amount := int64(1000); amount < market.MaxAmount; amount = amount*21/20 + 7 {
		for _, name := range []string{market.CPU, market.Memory} {
			g.Expect(roundDown(name, amount)).To(And(BeNumerically("<=", amount), BeNumerically(">=", amount-amount/16-1)), fmt.Sprint(name, amount))
		}
	}
}

func free(millicores int64) *linkv1.Capacity {
	return &linkv1.Capacity{Allocatable: market.Amounts{market.CPU: 200_000}, Free: market.Amounts{market.CPU: roundDown(market.CPU, millicores)}}
}

func TestLessRoomIsReportedAtOnceAndMoreOnceItLasts(t *testing.T) {
	g, d, now := NewWithT(t), &damper{}, time.Now()
	after := func(wait time.Duration, millicores int64) int64 {
		now = now.Add(wait)
		return d.next(free(millicores), now).GetFree()[market.CPU]
	}
	g.Expect([]int64{after(0, 10_000), after(0, 8000), after(0, 9000), after(time.Minute, 9000), after(smallRiseAfter, 9000)}).To(Equal([]int64{10_000, 8000, 8000, 8000, 9000}))
	g.Expect([]int64{after(0, 20_000), after(largeRiseAfter, 20_000)}).To(Equal([]int64{9000, 20_000}))

	grown := free(21_000)
	grown.Allocatable[market.CPU] += 1000
	g.Expect(d.next(grown, now).GetFree()).To(HaveKeyWithValue(market.CPU, int64(21_000)), "a new node counts at once")
}

func TestABusyClusterCausesFewReportsAndAQuietOneNone(t *testing.T) {
	reportsInAnHour := func(swing int64) (n int) {
		random, d, last := rand.New(rand.NewPCG(1, 1)), &damper{}, (*linkv1.Capacity)(nil)
		for at := time.Duration(0); at < time.Hour; at += interval {
			if next := d.next(free(100_000+random.Int64N(2*swing+1)-swing), time.Time{}.Add(at)); next != last {
				n, last = n+1, next
			}
		}
		return n - 1
	}
	g := NewWithT(t)
	g.Expect(reportsInAnHour(0)).To(BeZero())
	g.Expect(reportsInAnHour(10_000)).To(BeNumerically("<=", 10), "of 1,800 measurements")
}
