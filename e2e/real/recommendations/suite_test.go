//go:build real

// Package recommendations_test runs the spoke against a real Prometheus, which
// promtool backfills, or the server that HUBWARD_PROMETHEUS names. The history is generated, but for the trace that
// HUBWARD_TRACE may name. No controller manager runs, so the specs play the
// workloads' controllers.
package recommendations_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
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

	// store is the fixture's host:port.
	store string

	interference atomic.Pointer[middleware]
)

// middleware stands between edge and Prometheus.
type middleware func(w http.ResponseWriter, r *http.Request, prometheus http.Handler)

var _ = BeforeSuite(func(ctx SpecContext) {
	var clusters []*lab.Cluster
	theLab, clusters = StartLab(ctx, "edge", "spare")
	store = must(theLab.StartPrometheus(ctx, "prometheus", fixture()))
	prometheus := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: store})
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if m := interference.Load(); m != nil {
			(*m)(w, r, prometheus)
		} else {
			prometheus.ServeHTTP(w, r)
		}
	}))
	DeferCleanup(proxy.Close)

	edge, spare = clusters[0], clusters[1]
	Expect(edge.Apply(ctx, customKind("example.com/v1", "Widget", "{scale: {specReplicasPath: .spec.size, statusReplicasPath: .status.size}}")+
		customKind("argoproj.io/v1alpha1", "Rollout", "{status: {}, scale: {specReplicasPath: .spec.replicas, statusReplicasPath: .status.HPAReplicas}}")+
		customKind("autoscaling.k8s.io/v1", "VerticalPodAutoscaler", "{}"))).To(Succeed())
	Expect(edge.InstallHub(ctx, lab.Values{"replicas": 1})).To(Succeed())
	Expect(edge.Join(ctx, edge, nil, lab.Values{
		"prometheus.address": proxy.URL, "prometheus.clusterLabel.name": "cluster", "prometheus.clusterLabel.value": "edge",
		"recommendations.allowAdoption":   true,
		"recommendations.customWorkloads": []any{map[string]any{"group": "example.com", "resource": "widgets"}, map[string]any{"group": "argoproj.io", "resource": "rollouts"}},
		"bundles.clusterRole":             "cluster-admin",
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

// customKind is a CRD with no schema. A Widget is a workload that keeps its replicas in a field of its own.
// The others stand in for Argo's and the autoscaler's, whose controllers do not run.
func customKind(apiVersion, kind, subresources string) string {
	group, version, _ := strings.Cut(apiVersion, "/")
	return fmt.Sprintf(`
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[4]s.%[1]s, annotations: {api-approved.kubernetes.io: "unapproved, for a test"}}
spec:
  group: %[1]s
  scope: Namespaced
  names: {kind: %[3]s, plural: %[4]s}
  versions:
    - name: %[2]s
      served: true
      storage: true
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
      subresources: %[5]s`, group, version, kind, strings.ToLower(kind)+"s", subresources)
}
