// Package bundles_test delivers bundles to real API servers, on which Kubernetes's own workload
// controllers and garbage collector run. Charts come from a repository and a registry on loopback.
// Pods are simulated: each gets the status that the name of its image asks for.
package bundles_test

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/sync/errgroup"

	"github.com/hubward/hubward/e2e/chartrepo"
	"github.com/hubward/hubward/e2e/lab"
	. "github.com/hubward/hubward/e2e/spec"
)

func TestBundles(t *testing.T) {
	RegisterFailHandler(Fail)
	EnforceDefaultTimeoutsWhenUsingContexts()
	SetDefaultEventuallyTimeout(time.Minute)
	SetDefaultEventuallyPollingInterval(100 * time.Millisecond)
	SetDefaultConsistentlyDuration(1500 * time.Millisecond)
	SetDefaultConsistentlyPollingInterval(100 * time.Millisecond)
	RunSpecs(t, "Bundles")
}

// Each spec has names and namespaces of its own, and leaves its policies in place.
var (
	theLab *lab.Lab

	// hub has two replicas.
	hub *lab.Cluster

	// canary and prod accept every bundle. solo has no hub, and the chart's default values. Specs
	// also install charts there with Helm, to compare.
	canary, prod, solo *lab.Cluster

	// charts may be named by any policy, and private only by a cluster-scoped one. That also needs a login.
	charts, private *chartrepo.Repository
	chartsDown      atomic.Bool

	// registry is the host of Debian's registry. Namespaced policies may name what is under /teams.
	registry string
)

var acceptAll = lab.Values{"bundles.clusterRole": "cluster-admin", "bundles.namespaces": []string{"*"}}

var _ = BeforeSuite(func(ctx SpecContext) {
	var clusters []*lab.Cluster
	theLab, clusters = StartLab(ctx, "hub", "canary", "prod", "solo")
	hub, canary, prod, solo = clusters[0], clusters[1], clusters[2], clusters[3]
	serveSources(ctx)
	Expect(hub.InstallHub(ctx, lab.Values{"sources.allowedPrefixes": []string{charts.URL, "oci://" + registry + "/teams"}})).To(Succeed())
	Expect(hub.Client.Create(ctx, GrantOf("team", "revoked", "prefixes"))).To(Succeed())

	var setUp errgroup.Group
	for _, spoke := range []*lab.Cluster{canary, prod} {
		setUp.Go(func() error { return spoke.Join(ctx, hub, map[string]string{"tier": spoke.Name}, acceptAll) })
	}
	setUp.Go(func() error { return solo.InstallSpoke(ctx, nil) })
	Expect(setUp.Wait()).To(Succeed())
	for _, spoke := range clusters[1:] {
		Expect(spoke.RunWorkloads()).To(Succeed())
	}
}, NodeTimeout(10*time.Minute))

func serveSources(ctx SpecContext) {
	private = chartrepo.Serve(GinkgoT().TempDir(), func(w http.ResponseWriter, r *http.Request) bool {
		username, password, _ := r.BasicAuth()
		if username == "robot" && password == "open sesame" {
			return false
		}
		w.WriteHeader(http.StatusUnauthorized)
		return true
	})
	charts = chartrepo.Serve(GinkgoT().TempDir(), func(w http.ResponseWriter, r *http.Request) bool {
		path, moved := strings.CutPrefix(r.URL.Path, "/moved")
		if moved {
			http.Redirect(w, r, private.URL+path, http.StatusFound)
		} else if chartsDown.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		return moved || chartsDown.Load()
	})
	DeferCleanup(charts.Close)
	DeferCleanup(private.Close)

	program, err := exec.LookPath("docker-registry")
	Expect(err).NotTo(HaveOccurred(), "install Debian's package docker-registry")
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Expect(err).NotTo(HaveOccurred())
	registry = listener.Addr().String()
	Expect(listener.Close()).To(Succeed())
	dir := GinkgoT().TempDir()
	config := filepath.Join(dir, "config.yaml")
	Expect(os.WriteFile(config, fmt.Appendf(nil, "version: 0.1\nstorage: {filesystem: {rootdirectory: %s}}\nhttp: {addr: '%s'}\n", dir, registry), 0o600)).To(Succeed())
	theLab.Supervise("registry", func() *exec.Cmd { return exec.Command(program, "serve", config) })
	Eventually(ctx, func() error {
		conn, err := net.Dial("tcp", registry)
		if err != nil {
			return err
		}
		return conn.Close()
	}).Should(Succeed())
}
