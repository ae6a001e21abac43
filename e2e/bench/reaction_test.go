// Package bench_test measures Hubward in the lab: real API servers and
// binaries, and nodes that are simulated by folders.
package bench_test

import (
	"context"
	"os"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/e2e/lab"
)

// BenchmarkReaction times how soon a spoke and its agents answer a change by
// hand. Changes follow each other with no pause, so the rate limits count too.
// The baseline is a change that nothing has to answer.
func BenchmarkReaction(b *testing.B) {
	s := startScene(b)
	agent := metav1.ObjectMeta{Namespace: lab.AgentNamespace, Name: "hubward-node"}

	measure(b, "baseline", func(g *WithT) func() bool {
		probe := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "default", GenerateName: "probe-"}}
		g.Expect(s.Client.Create(s.ctx, probe)).To(Succeed())
		return func() bool { return s.read(probe) }
	})

	hosts := s.NodePath("node-a", "etc/containerd/certs.d/docker.io/hosts.toml")
	sysctl := s.NodePath("node-a", "proc/sys/vm/swappiness")
	measure(b, "file-edited", spoil(hosts, overwrite))
	measure(b, "file-deleted", spoil(hosts, os.Remove))
	measure(b, "sysctl-changed", spoil(sysctl, overwrite))

	skipped := false
	measure(b, "node-relabelled", func(g *WithT) func() bool {
		skipped = !skipped
		patch, want := `{"metadata":{"labels":{"skip":"true"}}}`, 2
		if !skipped {
			patch, want = `{"metadata":{"labels":{"skip":null}}}`, 3
		}
		g.Expect(s.Client.Patch(s.ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "node-b"}}, merge(patch))).To(Succeed())
		return func() bool { return s.read(s.config) && len(s.config.Status.Nodes) == want }
	})

	measure(b, "daemonset-edited", func(g *WithT) func() bool {
		daemonSet := &appsv1.DaemonSet{ObjectMeta: agent}
		g.Expect(s.Client.Patch(s.ctx, daemonSet, merge(`{"spec":{"minReadySeconds":5}}`))).To(Succeed())
		return func() bool {
			current := &appsv1.DaemonSet{ObjectMeta: agent}
			return s.read(current) && current.Spec.MinReadySeconds == 0
		}
	})
	measure(b, "rolebinding-deleted", s.deleting(&rbacv1.RoleBinding{ObjectMeta: agent}))
	measure(b, "daemonset-deleted", s.deleting(&appsv1.DaemonSet{ObjectMeta: agent}))
	measure(b, "namespace-deleted", s.deleting(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: lab.AgentNamespace}}))
}

// scene is a cluster of three nodes, with a RegistryConfig and a Tuning.
type scene struct {
	*lab.Cluster

	ctx    context.Context
	config *spokev1.RegistryConfig
}

// disturbance makes a change, and returns a test for whether it was answered.
type disturbance func(*WithT) (answered func() bool)

func startScene(b *testing.B) *scene {
	g, ctx := NewWithT(b), b.Context()
	l, err := lab.New(ctx, lab.Options{})
	g.Expect(err).NotTo(HaveOccurred())
	b.Cleanup(func() { g.Expect(l.Close()).To(Succeed()) })
	cluster, err := l.StartCluster(ctx, "edge")
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(cluster.InstallSpoke(ctx, nil)).To(Succeed())
	g.Expect(cluster.AddNodes(ctx, lab.StandardNodes()...)).To(Succeed())
	g.Expect(cluster.Apply(ctx, `
apiVersion: spoke.hubward.dev/v1alpha1
kind: RegistryConfig
metadata: {name: mirror}
spec:
  nodeSelector: {matchExpressions: [{key: skip, operator: DoesNotExist}]}
  registries: [{name: docker.io, mirrors: [{url: "https://mirror.example.com"}]}]
---
apiVersion: spoke.hubward.dev/v1alpha1
kind: Tuning
metadata: {name: swap}
spec: {sysctls: {vm.swappiness: "7"}}`)).To(Succeed())
	g.Expect(cluster.Kubectl(ctx, "wait", "--for=condition=Ready", "registryconfig/mirror", "tuning/swap")).Error().NotTo(HaveOccurred())
	return &scene{Cluster: cluster, ctx: ctx, config: &spokev1.RegistryConfig{ObjectMeta: metav1.ObjectMeta{Name: "mirror"}}}
}

func measure(b *testing.B, name string, disturb disturbance) {
	b.Run(name, func(b *testing.B) {
		g := NewWithT(b)
		var took []time.Duration
		for b.Loop() {
			start := time.Now()
			g.Eventually(disturb(g), time.Minute, 5*time.Millisecond).Should(BeTrue())
			took = append(took, time.Since(start))
		}
		reportTimes(b, took)
	})
}

func reportTimes(b *testing.B, took []time.Duration) {
	slices.Sort(took)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(took[len(took)/2].Milliseconds()), "median-ms")
	b.ReportMetric(float64(took[len(took)-1].Milliseconds()), "worst-ms")
}

func (s *scene) read(obj client.Object) bool {
	return s.Client.Get(s.ctx, client.ObjectKeyFromObject(obj), obj) == nil
}

func (s *scene) deleting(obj client.Object) disturbance {
	return func(g *WithT) func() bool {
		g.Expect(s.read(obj)).To(BeTrue())
		old := obj.GetUID()
		g.Expect(s.Client.Delete(s.ctx, obj)).To(Succeed())
		return func() bool { return s.read(obj) && obj.GetUID() != old }
	}
}

func spoil(path string, how func(string) error) disturbance {
	return func(g *WithT) func() bool {
		right, err := os.ReadFile(path)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(how(path)).To(Succeed())
		return func() bool {
			content, _ := os.ReadFile(path) // Until it is repaired, it may be missing.
			return slices.Equal(content, right)
		}
	}
}

func overwrite(path string) error { return os.WriteFile(path, []byte("1\n"), 0o644) }

func merge(patch string) client.Patch { return client.RawPatch(types.MergePatchType, []byte(patch)) }
