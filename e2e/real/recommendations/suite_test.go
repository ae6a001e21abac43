//go:build real

// Package recommendations_test runs the spoke against a real Prometheus, which
// promtool backfills. The history is generated, but for the trace that
// HUBWARD_TRACE may name. No controller manager runs, so the specs play the
// workloads' controllers.
package recommendations_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/hubward/hubward/e2e/lab"
	. "github.com/hubward/hubward/e2e/spec"
)

func TestRecommendations(t *testing.T) {
	RegisterFailHandler(Fail)
	EnforceDefaultTimeoutsWhenUsingContexts()
	SetDefaultEventuallyTimeout(time.Minute)
	SetDefaultEventuallyPollingInterval(50 * time.Millisecond)
	RunSpecs(t, "Recommendations")
}

var (
	theLab *lab.Lab

	// edge is its own hub, and reads the fixture through a proxy. The specs that
	// need other chart values use spare.
	edge, spare *lab.Cluster

	interference atomic.Pointer[middleware]
)

// middleware stands between edge and Prometheus.
type middleware func(w http.ResponseWriter, r *http.Request, prometheus http.Handler)

var _ = BeforeSuite(func(ctx SpecContext) {
	var clusters []*lab.Cluster
	theLab, clusters = StartLab(ctx, "edge", "spare")
	address, err := theLab.StartPrometheus(ctx, "prometheus", fixture())
	Expect(err).NotTo(HaveOccurred())
	prometheus := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: address})
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if m := interference.Load(); m != nil {
			(*m)(w, r, prometheus)
		} else {
			prometheus.ServeHTTP(w, r)
		}
	}))
	DeferCleanup(proxy.Close)

	edge, spare = clusters[0], clusters[1]
	Expect(edge.Apply(ctx, widgetKind)).To(Succeed())
	Expect(edge.InstallHub(ctx, lab.Values{"replicas": 1})).To(Succeed())
	Expect(edge.Join(ctx, edge, nil, lab.Values{
		"prometheus.address": proxy.URL, "prometheus.clusterLabel.name": "cluster", "prometheus.clusterLabel.value": "edge",
		"recommendations.allowAdoption":   true,
		"recommendations.customWorkloads": []any{map[string]any{"group": "example.com", "resource": "widgets"}},
	})).To(Succeed())
	for _, namespace := range namespaces {
		must(edge.Kubectl(ctx, "create", "namespace", namespace))
	}
}, NodeTimeout(10*time.Minute))

// interfere puts m before Prometheus until the spec ends, or it returns heal.
func interfere(m middleware) (heal func()) {
	interference.Store(&m)
	heal = func() { interference.Store(nil) }
	DeferCleanup(heal)
	return heal
}

func must[T any](value T, err error) T {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return value
}

func hubward(ctx context.Context, args ...string) (string, error) {
	return edge.Hubward(ctx, append([]string{"recommendations"}, args...)...)
}

// widgetKind is a custom workload, which keeps its replicas in a field of its own.
const widgetKind = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
    - name: v1
      served: true
      storage: true
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
      subresources: {scale: {specReplicasPath: .spec.size, statusReplicasPath: .status.size}}`
