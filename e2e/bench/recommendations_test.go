package bench_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"regexp"
	"strconv"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/e2e/lab"
	"github.com/hubward/hubward/e2e/usage"
)

const workloadsInNamespace = 50

// BenchmarkRecommendations times one run of Resource and Replicas, from the
// rule's creation until it is complete. Each workload has a Pod, and a generated
// week of five-minute samples in a real Prometheus. The smallest size is the
// baseline: a run that grows linearly keeps its ms/workload.
func BenchmarkRecommendations(b *testing.B) {
	sizes := []int{500, 1500, 5000}
	g, ctx := NewWithT(b), b.Context()
	l, err := lab.New(ctx, lab.Options{})
	g.Expect(err).NotTo(HaveOccurred())
	b.Cleanup(func() { g.Expect(l.Close()).To(Succeed()) })
	address, err := l.StartPrometheus(ctx, "prometheus", generatedWeek(sizes[len(sizes)-1]))
	g.Expect(err).NotTo(HaveOccurred())
	cluster, err := l.StartCluster(ctx, "edge")
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(cluster.InstallSpoke(ctx, lab.Values{"prometheus.address": "http://" + address})).To(Succeed())

	made := 0
	for _, size := range sizes {
		addWorkloads(b, cluster, made, size)
		made = size
		b.Run(strconv.Itoa(size), func(b *testing.B) {
			for b.Loop() {
				timeRun(b, cluster, size)
			}
		})
	}
}

func workloadName(i int) (namespace, name string) {
	return fmt.Sprintf("team-%03d", i/workloadsInNamespace), fmt.Sprintf("app-%d", i)
}

func generatedWeek(workloads int) (history []usage.Series) {
	now := time.Now()
	for i := range workloads {
		namespace, name := workloadName(i)
		samples := usage.Every(5*time.Minute, now.Add(-usage.Week), now, func(t time.Time) (cores, bytes float64) {
			load := 2 + math.Sin(2*math.Pi*float64(t.Unix())/usage.Day.Seconds()) + rand.Float64()/2
			return load / 10, math.Round(load*25_600) * 4096
		})
		history = append(history, usage.Container(usage.Labels(namespace, usage.Pod(name, 0)), samples)...)
	}
	return history
}

func addWorkloads(b *testing.B, cluster *lab.Cluster, from, to int) {
	g, ctx := NewWithT(b), b.Context()
	var group errgroup.Group
	group.SetLimit(8)
	for i := from; i < to; i++ {
		namespace, name := workloadName(i)
		if i%workloadsInNamespace == 0 {
			g.Expect(cluster.Client.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}})).To(Succeed())
		}
		deployment := usage.Deployment(namespace, name, 1, "1", "2Gi")
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: usage.Pod(name, 0), Labels: deployment.Labels}, Spec: deployment.Spec.Template.Spec}
		for _, obj := range []client.Object{deployment, pod.DeepCopy()} {
			group.Go(func() error { return cluster.Client.Create(ctx, obj) })
		}
	}
	g.Expect(group.Wait()).To(Succeed())
}

func timeRun(b *testing.B, cluster *lab.Cluster, size int) {
	g, ctx := NewWithT(b), b.Context()
	b.StopTimer()
	// A new process, so that its peak memory and its counters are this run's.
	g.Expect(cluster.Spoke().Restart(ctx)).To(Succeed())
	rule := &spokev1.RecommendationRule{ObjectMeta: metav1.ObjectMeta{Name: "all"}, Spec: spokev1.RecommendationRuleSpec{
		ResourceSelectors: []spokev1.ResourceSelector{{APIVersion: "apps/v1", Kind: "Deployment", LabelSelector: &metav1.LabelSelector{
			MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "app", Operator: metav1.LabelSelectorOpExists}},
		}}},
		Recommenders: []spokev1.Recommender{{Name: spokev1.RecommenderResource}, {Name: spokev1.RecommenderReplicas}},
	}}

	b.StartTimer()
	began := time.Now()
	g.Expect(cluster.Client.Create(ctx, rule)).To(Succeed())
	g.Eventually(func() (*spokev1.Savings, error) {
		err := cluster.Client.Get(ctx, client.ObjectKeyFromObject(rule), rule)
		return rule.Status.Savings, err
	}, 10*time.Minute, 100*time.Millisecond).ShouldNot(BeNil())
	took := time.Since(began)
	b.StopTimer()
	g.Expect(rule.Status.Savings.Changes).To(BeEquivalentTo(size))

	metrics, err := cluster.Spoke().Metrics(ctx)
	g.Expect(err).NotTo(HaveOccurred())
	report := func(metric, unit string, scale float64) {
		value, err := metrics.Sum(metric)
		g.Expect(err).NotTo(HaveOccurred())
		b.ReportMetric(value*scale, unit)
	}
	report("hubward_prometheus_queries_total", "queries/10containers", 10/float64(size))
	report("process_cpu_seconds_total", "spoke-cpu-s", 1)
	b.ReportMetric(took.Seconds()*1000/float64(size), "ms/workload")
	b.ReportMetric(peakResident(g, cluster)/1e6, "peak-MB")

	g.Expect(cluster.Client.Delete(ctx, rule)).To(Succeed())
	g.Eventually(func() ([]spokev1.Recommendation, error) {
		var left spokev1.RecommendationList
		err := cluster.Client.List(ctx, &left, client.Limit(1))
		return left.Items, err
	}, 10*time.Minute, time.Second).Should(BeEmpty())
	b.StartTimer()
}

// peakResident needs Linux.
func peakResident(g *WithT, cluster *lab.Cluster) float64 {
	pod, err := cluster.Spoke().Pod()
	g.Expect(err).NotTo(HaveOccurred())
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pod.PID))
	g.Expect(err).NotTo(HaveOccurred())
	kib, err := strconv.ParseFloat(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]), 64)
	g.Expect(err).NotTo(HaveOccurred())
	return kib * 1024
}
