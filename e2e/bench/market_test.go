package bench_test

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/e2e/lab"
)

// BenchmarkMarket times discovery between two clusters, through a hub. The
// baseline is a write that nothing has to answer.
func BenchmarkMarket(b *testing.B) {
	m := startMarket(b)
	round := 0
	named := func() metav1.ObjectMeta {
		round++
		return metav1.ObjectMeta{Namespace: "default", Name: fmt.Sprint("round-", round)}
	}

	measure(b, "baseline", func(g *WithT) func() bool {
		probe := &corev1.ConfigMap{ObjectMeta: named()}
		g.Expect(m.Client.Create(m.ctx, probe)).To(Succeed())
		return func() bool { return m.read(probe) }
	})
	measure(b, "discovery-solved", func(g *WithT) func() bool {
		d := &spokev1.Discovery{ObjectMeta: named()}
		g.Expect(m.Client.Create(m.ctx, d)).To(Succeed())
		return func() bool { return m.read(d) && d.Status.Phase == spokev1.RunSolved }
	})
	measure(b, "solver-usable", func(g *WithT) func() bool {
		s := &spokev1.Solver{ObjectMeta: named(), Spec: spokev1.SolverSpec{Purchase: true, Request: corev1.ResourceList{
			corev1.ResourceCPU: resource.MustParse("100m"), corev1.ResourceMemory: resource.MustParse("128Mi"),
		}}}
		g.Expect(m.Client.Create(m.ctx, s)).To(Succeed())
		return func() bool { return m.read(s) && s.Status.Phase == spokev1.RunSolved && m.canUse(g, s) }
	})

	following := &spokev1.Discovery{ObjectMeta: named(), Spec: spokev1.DiscoverySpec{Subscribe: true}}
	NewWithT(b).Expect(m.Client.Create(m.ctx, following)).To(Succeed())
	measure(b, "candidate-changed", func(g *WithT) func() bool {
		round++
		price := fmt.Sprint(round)
		flavor := &spokev1.Flavor{ObjectMeta: metav1.ObjectMeta{Name: "spare"}}
		g.Expect(m.provider.Client.Patch(m.ctx, flavor, merge(`{"spec":{"price":{"amount":"`+price+`"}}}`))).To(Succeed())
		candidate := &spokev1.PeeringCandidate{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: following.Name + "-provider-spare"}}
		return func() bool { return m.read(candidate) && candidate.Spec.Price.Amount == price }
	})
}

// market is the buyer's cluster, and a provider with two Flavors.
type market struct {
	scene

	provider *lab.Cluster
}

func startMarket(b *testing.B) *market {
	g, ctx := NewWithT(b), b.Context()
	l, err := lab.New(ctx, lab.Options{})
	g.Expect(err).NotTo(HaveOccurred())
	b.Cleanup(func() { g.Expect(l.Close()).To(Succeed()) })
	clusters, err := l.StartClusters(ctx, "hub", "buyer", "provider")
	g.Expect(err).NotTo(HaveOccurred())
	hub, buyer, provider := clusters[0], clusters[1], clusters[2]
	g.Expect(hub.InstallHub(ctx, nil)).To(Succeed())
	g.Expect(buyer.Join(ctx, hub, nil, nil)).To(Succeed())
	g.Expect(provider.Join(ctx, hub, nil, lab.Values{"discovery.apiAddress": provider.Config.Host})).To(Succeed())
	g.Expect(provider.AddNodes(ctx, lab.StandardNodes()...)).To(Succeed())
	for _, name := range []string{"spare", "second"} {
		flavor := &spokev1.Flavor{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spokev1.FlavorSpec{Price: &spokev1.Price{Amount: "0.03", Currency: "EUR"}}}
		g.Expect(provider.Client.Create(ctx, flavor)).To(Succeed())
	}
	g.Expect(provider.Kubectl(ctx, "wait", "--for=condition=Ready", "flavors", "--all")).Error().NotTo(HaveOccurred())
	return &market{scene: scene{Cluster: buyer, ctx: ctx}, provider: provider}
}

// canUse reports whether a Solver's kubeconfig can write in its namespace.
func (m *market) canUse(g *WithT, s *spokev1.Solver) bool {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: s.Status.KubeconfigSecret}}
	g.Expect(m.read(secret)).To(BeTrue())
	config, err := clientcmd.RESTConfigFromKubeConfig(secret.Data["kubeconfig"])
	g.Expect(err).NotTo(HaveOccurred())
	tenant, err := client.New(config, client.Options{Mapper: m.provider.Client.RESTMapper()})
	g.Expect(err).NotTo(HaveOccurred())
	return tenant.Create(m.ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: s.Status.Namespace, Name: "first"}}) == nil
}
