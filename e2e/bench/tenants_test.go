package bench_test

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/e2e/bench/simulated"
	"github.com/hubward/hubward/e2e/lab"
	"github.com/hubward/hubward/e2e/spec"
)

// startSimulated starts a real hub with ten simulated clusters, which the namespaces flood and quiet may use.
func startSimulated(b *testing.B) (*scene, *simulated.Fleet) {
	g, ctx := NewWithT(b), b.Context()
	l, err := lab.New(ctx, lab.Options{})
	g.Expect(err).NotTo(HaveOccurred())
	b.Cleanup(func() { g.Expect(l.Close()).To(Succeed()) })
	clusters, err := l.StartClusters(ctx, "hub")
	g.Expect(err).NotTo(HaveOccurred())
	hub := &scene{Cluster: clusters[0], ctx: ctx}
	g.Expect(hub.InstallHub(ctx, lab.Values{"replicas": 1})).To(Succeed())
	fleet, err := simulated.NewFleet(ctx, hub.Cluster, 1000)
	g.Expect(err).NotTo(HaveOccurred())
	for i := range 10 {
		fleet.Enrol(ctx, []string{fmt.Sprint("edge-", i)})
		g.Expect(hub.WaitConnected(ctx, fmt.Sprint("edge-", i))).To(Succeed())
	}
	for _, namespace := range []string{"flood", "quiet"} {
		g.Expect(hub.Client.Create(ctx, &corev1.Namespace{ObjectMeta: spec.Named(namespace)})).To(Succeed())
		g.Expect(hub.Client.Create(ctx, spec.GrantOf(namespace))).To(Succeed())
	}
	return hub, fleet
}

func bundleIn(namespace string) *hubv1.BundlePolicy {
	policy := &hubv1.BundlePolicy{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, GenerateName: "app-"}}
	policy.Spec.Placement.ClusterSelector = &metav1.LabelSelector{}
	policy.Spec.Template.Manifests = []runtime.RawExtension{{Raw: []byte(`{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"page"}}`)}}
	return policy
}

func (s *scene) isReady(policy *hubv1.BundlePolicy) bool {
	return s.read(policy) && meta.IsStatusConditionTrue(policy.Status.Conditions, "Ready")
}

// BenchmarkTenants times one tenant's policy until it is Ready on ten clusters, while another creates
// policies as fast as the API server takes them. The baseline is the same with no flood.
func BenchmarkTenants(b *testing.B) {
	hub, _ := startSimulated(b)
	deliver := func(g *WithT) func() bool {
		policy := bundleIn("quiet")
		g.Expect(hub.Client.Create(hub.ctx, policy)).To(Succeed())
		return func() bool { return hub.isReady(policy) }
	}
	measure(b, "baseline", deliver)

	flooding, stop := context.WithCancel(hub.ctx)
	defer stop()
	for range 4 {
		go func() {
			for flooding.Err() == nil {
				_ = hub.Client.Create(flooding, bundleIn("flood")) // The flood goes on whatever the answer.
			}
		}()
	}
	time.Sleep(10 * time.Second)
	measure(b, "flooded", deliver)
}

// BenchmarkFailover times how long after its deadline a failover begins, which is when the hub has
// picked another cluster. The baseline is a policy's first pick.
func BenchmarkFailover(b *testing.B) {
	const after = 8 * time.Second
	hub, fleet := startSimulated(b)
	picking := func(g *WithT, clusters ...string) *hubv1.BundlePolicy {
		policy := bundleIn("quiet")
		policy.Spec.Placement = hubv1.Placement{ClusterNames: clusters, Pick: &hubv1.Pick{Count: 1, FailoverAfter: &metav1.Duration{Duration: after}}}
		g.Expect(hub.Client.Create(hub.ctx, policy)).To(Succeed())
		return policy
	}
	measure(b, "baseline", func(g *WithT) func() bool {
		policy := picking(g, "edge-0", "edge-1")
		return func() bool { return hub.read(policy) && len(policy.Status.Picked) > 0 }
	})

	round := 0
	b.Run("after-deadline", func(b *testing.B) {
		g := NewWithT(b)
		var late []time.Duration
		for b.Loop() {
			// The newest cluster is the largest, and so is picked.
			round++
			doomed := fmt.Sprint("doomed-", round)
			life, end := context.WithCancel(hub.ctx)
			fleet.Enrol(life, []string{doomed})
			g.Expect(hub.WaitConnected(hub.ctx, doomed)).To(Succeed())
			policy := picking(g, doomed, "edge-0")
			g.Eventually(hub.isReady, time.Minute).WithArguments(policy).Should(BeTrue())
			g.Expect(policy.Status.Picked).To(ConsistOf(doomed))

			end()
			deadline := time.Now().Add(after)
			g.Eventually(func() bool { return hub.read(policy) && slices.Contains(policy.Status.Picked, "edge-0") }, time.Minute, 5*time.Millisecond).Should(BeTrue())
			late = append(late, time.Since(deadline))
			g.Expect(hub.Client.Delete(hub.ctx, &hubv1.Spoke{ObjectMeta: spec.Named(doomed)})).To(Succeed())
		}
		reportTimes(b, late)
	})
}
