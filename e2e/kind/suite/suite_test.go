//go:build kind

// Package suite_test tests the fleet that `make kind-e2e` has made: Hubward's
// images and charts under real kubelets, with the tour's own manifests.
package suite_test

import (
	"context"
	"fmt"
	"os"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/e2e/kind"
	"github.com/hubward/hubward/e2e/portable"
)

func TestKind(t *testing.T) {
	RegisterFailHandler(Fail)
	EnforceDefaultTimeoutsWhenUsingContexts()
	SetDefaultEventuallyTimeout(5 * time.Minute)
	SetDefaultEventuallyPollingInterval(time.Second)
	RunSpecs(t, "kind")
}

var (
	clusters *kind.Fleet

	hub          client.Client
	edge1, edge2 portable.Spoke
)

func fleet() portable.Fleet { return portable.Fleet{Hub: hub, Provider: edge1, Buyer: edge2} }

var _ = BeforeSuite(func(ctx SpecContext) {
	log.SetLogger(GinkgoLogr)
	Expect(os.Chdir("../../..")).To(Succeed())
	var err error
	clusters, err = kind.New(ctx, GinkgoWriter, kind.ImagesFromEnv())
	Expect(err).NotTo(HaveOccurred())

	hub = connect(kind.Hub)
	edge1 = portable.Spoke{Client: connect(kind.Edge1), Region: "eu", Nodes: nodesOf(kind.Edge1, "control-plane", "worker", "worker2")}
	edge2 = portable.Spoke{Client: connect(kind.Edge2), Region: "us", Nodes: nodesOf(kind.Edge2, "control-plane")}

	// It gathers history while the other specs run.
	if clusters.Has(ctx, kind.Prometheus) {
		run(ctx, "kubectl apply --context edge-1 -f "+kind.Manifests+"prometheus.yaml")
	}
})

var _ = Describe("On kind, the fleet", Ordered, ContinueOnFailure, func() {
	portable.Specs(fleet)
	bundleSpecs()
	podSpecs()
	chartSpecs()
	workloadSpecs()
})

func connect(cluster kind.Cluster) client.Client {
	GinkgoHelper()
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(
		&clientcmd.ClientConfigLoadingRules{ExplicitPath: kind.Kubeconfig}, &clientcmd.ConfigOverrides{CurrentContext: string(cluster)},
	).ClientConfig()
	Expect(err).NotTo(HaveOccurred(), "there are no clusters: run make kind-e2e")
	scheme := runtime.NewScheme()
	types := runtime.NewSchemeBuilder(clientgoscheme.AddToScheme, hubv1.AddToScheme, spokev1.AddToScheme)
	Expect(types.AddToScheme(scheme)).To(Succeed())
	c, err := client.New(config, client.Options{Scheme: scheme})
	Expect(err).NotTo(HaveOccurred())
	return c
}

// shell returns a function that runs a command, with the demo's programs and kubeconfig.
func shell(command string) func(context.Context) (string, error) {
	return func(ctx context.Context) (string, error) { return clusters.Shell(ctx, command) }
}

// succeeds is shell, for a command whose output does not matter.
func succeeds(command string) func(context.Context) error {
	return func(ctx context.Context) error {
		_, err := clusters.Shell(ctx, command)
		return err
	}
}

func run(ctx context.Context, command string) string {
	GinkgoHelper()
	out, err := shell(command)(ctx)
	Expect(err).NotTo(HaveOccurred(), out)
	return out
}

// apply applies one of the tour's manifests until the spec ends.
func apply(ctx context.Context, cluster kind.Cluster, manifest string) {
	GinkgoHelper()
	flags := fmt.Sprintf(" --context %s -f %s%s", cluster, kind.Manifests, manifest)
	DeferCleanup(func(ctx context.Context) { run(ctx, "kubectl delete --ignore-not-found --timeout 5m"+flags) })
	run(ctx, "kubectl apply"+flags)
}

// node is the name of a node's container.
type node string

func nodesOf(cluster kind.Cluster, roles ...string) (nodes []portable.Node) {
	for _, role := range roles {
		nodes = append(nodes, node(cluster.Node(role)))
	}
	return nodes
}

func (n node) Read(ctx context.Context, path string) (string, error) {
	return clusters.Shell(ctx, fmt.Sprintf("docker exec %s sh -c 'test ! -e /%s || cat /%[2]s'", n, path))
}

func (n node) Write(ctx context.Context, path, content string) error {
	_, err := clusters.Shell(ctx, fmt.Sprintf(`docker exec %s sh -c 'printf %%s "%s" >/%s'`, n, content, path))
	return err
}
