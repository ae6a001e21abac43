package bench_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/e2e/lab"
	"github.com/hubward/hubward/e2e/shellpod"
	"github.com/hubward/hubward/internal/access"
)

const (
	endlessLog = "/api/v1/namespaces/default/pods/" + shellpod.Name + "/log"
	logBytes   = 128 << 20

	// linkRate is 100 megabits a second. On loopback, a copy with no such limit takes every core.
	linkRate = 12_500_000
)

// BenchmarkAccess measures a cluster's API through the hub and directly, in turns. The figures are medians.
func BenchmarkAccess(b *testing.B) {
	g, ctx := NewWithT(b), b.Context()
	l, err := lab.New(ctx, lab.Options{})
	g.Expect(err).NotTo(HaveOccurred())
	b.Cleanup(func() { g.Expect(l.Close()).To(Succeed()) })
	clusters, err := l.StartClusters(ctx, "hub", "edge")
	g.Expect(err).NotTo(HaveOccurred())
	hub, edge := clusters[0], clusters[1]
	g.Expect(hub.InstallHub(ctx, lab.Values{"replicas": 1, "access.enabled": true})).To(Succeed())
	g.Expect(edge.Join(ctx, hub, nil, lab.Values{"access.enabled": true, "access.bindings[0].user": lab.AdminUser, "access.bindings[0].clusterRole": "cluster-admin"})).To(Succeed())
	g.Expect(hub.WaitAccess(ctx, "edge")).To(Succeed())
	pod, err := shellpod.Start(ctx, edge.Client)
	b.Cleanup(pod.Close)
	g.Expect(err).NotTo(HaveOccurred())
	for i := range 1000 {
		filler := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: fmt.Sprint("filler-", i)}, Data: map[string]string{"text": strings.Repeat("x", 8<<10)}}
		g.Expect(edge.Client.Create(ctx, filler)).To(Succeed())
	}
	direct, through := newReader(g, edge.Config), newReader(g, access.Config(hub.Config, "edge"))

	inTurns := func(b *testing.B, repeat int, path string) (directly, throughHub time.Duration) {
		var times [2][]time.Duration
		for b.Loop() {
			for i := range 2 * repeat {
				began := time.Now()
				NewWithT(b).Expect([]reader{direct, through}[i%2].copy(ctx, path, io.Discard, logBytes)).To(Succeed())
				times[i%2] = append(times[i%2], time.Since(began))
			}
		}
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(medianOf(times[0]).Seconds()*1000, "direct-ms")
		return medianOf(times[0]), medianOf(times[1])
	}
	b.Run("get", func(b *testing.B) {
		directly, throughHub := inTurns(b, 100, "/api/v1/namespaces/default")
		b.ReportMetric((throughHub-directly).Seconds()*1000, "added-ms")
	})
	for name, path := range map[string]string{"list": "/api/v1/namespaces/default/configmaps", "log": endlessLog} {
		b.Run(name, func(b *testing.B) {
			directly, throughHub := inTurns(b, 1, path)
			b.ReportMetric(float64(directly)/float64(throughHub), "of-direct")
		})
	}
	b.Run("delivery", func(b *testing.B) { benchmarkDeliveryDuringCopy(b, hub, edge, direct, through) })
}

func benchmarkDeliveryDuringCopy(b *testing.B, hub, edge *lab.Cluster, direct, through reader) {
	g, ctx := NewWithT(b), b.Context()
	arrivals, err := edge.Client.Watch(ctx, &spokev1.RegistryConfigList{})
	g.Expect(err).NotTo(HaveOccurred())
	defer arrivals.Stop()
	during := map[string]func(context.Context) error{
		"idle-ms":                     func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() },
		"direct-copy-ms":              func(ctx context.Context) error { return direct.copy(ctx, endlessLog, io.Discard, 1<<50) },
		"hub-copy-ms":                 func(ctx context.Context) error { return through.copy(ctx, endlessLog, io.Discard, 1<<50) },
		"hub-copy-at-100-megabits-ms": func(ctx context.Context) error { return through.copy(ctx, endlessLog, paced(linkRate), 1<<50) },
	}
	times := map[string][]time.Duration{}
	for b.Loop() {
		for name, load := range during {
			loading, stop := context.WithCancel(ctx)
			ended := make(chan error)
			go func() { ended <- load(loading) }()
			for range 5 {
				time.Sleep(200 * time.Millisecond) // The last policy's status is written by then.
				policy := &hubv1.RegistryPolicy{ObjectMeta: metav1.ObjectMeta{GenerateName: "timed-"}}
				policy.Spec.Placement.ClusterNames = []string{"edge"}
				policy.Spec.Template.Registries = []spokev1.Registry{{Name: fmt.Sprint("r", time.Now().UnixNano(), ".example.com")}}
				began := time.Now()
				g.Expect(hub.Client.Create(ctx, policy)).To(Succeed())
				for event := range arrivals.ResultChan() {
					if event.Type == watch.Added && event.Object.(client.Object).GetName() == policy.Name {
						break
					}
				}
				times[name] = append(times[name], time.Since(began))
			}
			stop()
			g.Expect(<-ended).To(MatchError(context.Canceled))
		}
	}
	b.ReportMetric(0, "ns/op")
	for name := range during {
		b.ReportMetric(medianOf(times[name]).Seconds()*1000, name)
	}
}

type reader struct {
	client *http.Client
	host   string
}

// newReader asks for no compression, which would hide the cost of moving bytes.
func newReader(g *WithT, config *rest.Config) reader {
	config = rest.CopyConfig(config)
	config.DisableCompression = true
	c, err := rest.HTTPClientFor(config)
	g.Expect(err).NotTo(HaveOccurred())
	return reader{c, config.Host}
}

func (r reader) copy(ctx context.Context, path string, to io.Writer, most int64) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, r.host+path, nil)
	if err != nil {
		return err
	}
	answer, err := r.client.Do(request)
	if err != nil {
		return err
	}
	defer answer.Body.Close()
	if answer.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answered %s", path, answer.Status)
	}
	_, err = io.Copy(to, io.LimitReader(answer.Body, most))
	return err
}

// paced discards this many bytes a second.
type paced int

func (p paced) Write(data []byte) (int, error) {
	time.Sleep(time.Second * time.Duration(len(data)) / time.Duration(p))
	return len(data), nil
}

func medianOf(times []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(times))[len(times)/2]
}
