// Package dashboard_test drives `hubward ui` in real Chromium, against the lab.
// Nodes are simulated, and the workloads' history is generated.
package dashboard_test

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/sync/errgroup"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/e2e/lab"
	. "github.com/hubward/hubward/e2e/spec"
	"github.com/hubward/hubward/e2e/usage"
)

func TestDashboard(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(time.Minute)
	SetDefaultEventuallyPollingInterval(100 * time.Millisecond)
	RunSpecs(t, "Dashboard")
}

// Every spec leaves the fleet as it found it.
var (
	theLab  *lab.Lab
	browser context.Context

	// core is the hub, and its own spoke, with region=us and node-a. edge has
	// region=eu, node-a and node-b, and alone allows access. The Spoke far has never enrolled.
	core, edge *lab.Cluster

	// blank has the hub's CRDs, and nothing else.
	blank *lab.Cluster

	// address is that of the administrator's dashboard of core.
	address string
)

var _ = BeforeSuite(func(ctx SpecContext) {
	var (
		stop func()
		err  error
	)
	browser, stop, err = startBrowser()
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(stop)
	var clusters []*lab.Cluster
	theLab, clusters = StartLab(ctx, "core", "edge", "blank")

	prometheus, err := theLab.StartPrometheus(ctx, "prometheus", slices.Concat(steadyUse("idle", 0.1, 400), steadyUse("busy", 0.5, 700)))
	Expect(err).NotTo(HaveOccurred())
	core, edge, blank = clusters[0], clusters[1], clusters[2]
	Expect(core.InstallHub(ctx, lab.Values{"replicas": 1, "access.enabled": true})).To(Succeed())
	copyHubCRDs(ctx, core, blank)

	var joins errgroup.Group
	joins.Go(func() error { return core.Join(ctx, core, map[string]string{"region": "us"}, nil) })
	joins.Go(func() error {
		return edge.Join(ctx, core, map[string]string{"region": "eu"}, lab.Values{
			"prometheus.address": "http://" + prometheus, "discovery.apiAddress": edge.Config.Host,
			"access.enabled": true, "access.bindings[0].group": "system:masters", "access.bindings[0].clusterRole": "cluster-admin",
		})
	})
	Expect(joins.Wait()).To(Succeed())
	Expect(core.AddNodes(ctx, lab.Node{Name: "node-a"})).To(Succeed())
	Expect(edge.AddNodes(ctx, lab.Node{Name: "node-a"}, lab.Node{Name: "node-b", Prepare: func(root string) error {
		return os.Remove(filepath.Join(root, "proc/sys/kernel/msgmnb"))
	}})).To(Succeed())
	Expect(edge.Client.Create(ctx, usage.Deployment("default", "idle", 1, "2", "4Gi"))).To(Succeed())
	Expect(edge.Client.Create(ctx, usage.Deployment("default", "busy", 1, "250m", "256Mi"))).To(Succeed())

	apply(ctx, core, "policies.yaml", "viewer.yaml")
	apply(ctx, edge, "flavor.yaml")
	Expect(core.Kubectl(ctx, "wait", "spokereport/edge", "--for=jsonpath={.offers[0].available.cpu}=6", "--timeout=2m")).Error().NotTo(HaveOccurred())
	apply(ctx, core, "solver.yaml")
	Expect(core.WaitAccess(ctx, "edge")).To(Succeed())
	address, _ = ui(core)
}, NodeTimeout(10*time.Minute))

func steadyUse(deployment string, cores, mib float64) []usage.Series {
	now := time.Now()
	return usage.Container(usage.Labels("default", usage.Pod(deployment, 0), "source", "generated"),
		usage.Every(5*time.Minute, now.Add(-usage.Week), now, func(time.Time) (float64, float64) { return cores, mib * usage.MiB }))
}

func copyHubCRDs(ctx context.Context, from, to *lab.Cluster) {
	var crds apiextensionsv1.CustomResourceDefinitionList
	Expect(from.Client.List(ctx, &crds)).To(Succeed())
	for _, crd := range crds.Items {
		if crd.Spec.Group == hubv1.GroupVersion.Group {
			Expect(to.Client.Create(ctx, &apiextensionsv1.CustomResourceDefinition{ObjectMeta: metav1.ObjectMeta{Name: crd.Name}, Spec: crd.Spec})).To(Succeed())
		}
	}
}

func apply(ctx context.Context, cluster *lab.Cluster, files ...string) {
	GinkgoHelper()
	for _, file := range files {
		Expect(cluster.Kubectl(ctx, "apply", "-f", filepath.Join("e2e/dashboard/testdata", file))).Error().NotTo(HaveOccurred())
	}
}

// ui runs `hubward ui` until the spec ends, or until it is stopped.
func ui(hub *lab.Cluster, flags ...string) (_ string, stop func()) {
	GinkgoHelper()
	address, stop, err := startUI(theLab, hub, flags...)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(stop)
	return address, stop
}

// visit opens a view of a dashboard. By the spec's end, the tab must have asked
// for nothing else, and have had no exception and no complaint about its policy.
func visit(dashboard, view string) *page {
	GinkgoHelper()
	p := openPage(browser, Default, dashboard+view)
	DeferCleanup(func() {
		defer p.close()
		if CurrentSpecReport().Failed() {
			shown, _ := p.text("body")()
			GinkgoWriter.Println("The page shows:", shown, "\nIts console has:", p.takeComplaints())
		}
		Expect(p.requested()).To(And(ContainElement(dashboard+"api/events"), HaveEach(HavePrefix(dashboard))))
		// The browser logs each try at a dashboard that has been stopped.
		Expect(p.takeComplaints()).To(Or(BeEmpty(), HaveEach(MatchRegexp("ERR_(CONNECTION_REFUSED|INCOMPLETE_CHUNKED_ENCODING)"))))
	})
	return p
}
