// Package access_test reaches clusters through a hub of two replicas, with the real kubectl.
package access_test

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gexec"
	corev1 "k8s.io/api/core/v1"

	"github.com/hubward/hubward/e2e/lab"
	"github.com/hubward/hubward/e2e/shellpod"
	. "github.com/hubward/hubward/e2e/spec"
	"github.com/hubward/hubward/internal/tunnel"
)

func TestAccess(t *testing.T) {
	RegisterFailHandler(Fail)
	EnforceDefaultTimeoutsWhenUsingContexts()
	SetDefaultEventuallyTimeout(2 * time.Minute)
	SetDefaultEventuallyPollingInterval(200 * time.Millisecond)
	RunSpecs(t, "Access")
}

var (
	theLab *lab.Lab

	// edge allows access, and has the pod. provider does not, and relays for its buyers from behind an HTTP proxy.
	hub, edge, provider *lab.Cluster
	pod                 *shellpod.Pod

	// kubeconfig is what `hubward kubeconfig edge provider` printed for the hub's administrator.
	kubeconfig string
)

var _ = BeforeSuite(func(ctx SpecContext) {
	var clusters []*lab.Cluster
	theLab, clusters = StartLab(ctx, "hub", "edge", "provider")
	hub, edge, provider = clusters[0], clusters[1], clusters[2]
	Expect(hub.InstallHub(ctx, lab.Values{"replicas": 2, "access.enabled": true})).To(Succeed())
	Expect(hub.Hubward(ctx, "join", "edge", "--hub-kubeconfig", hub.Kubeconfig, "--kubeconfig", edge.Kubeconfig,
		"--access-group", "system:masters=cluster-admin", "--access-group", "readers=get-only")).Error().To(Succeed())
	Expect(provider.AddNodes(ctx, lab.StandardNodes()...)).To(Succeed())
	Expect(provider.Join(ctx, hub, nil, behindProxy().With(lab.Values{"discovery.relay": true}))).To(Succeed())
	Expect(hub.WaitAccess(ctx, "edge")).To(Succeed())

	var err error
	pod, err = shellpod.Start(ctx, edge.Client)
	DeferCleanup(pod.Close)
	Expect(err).NotTo(HaveOccurred())

	printed, err := hub.Hubward(ctx, "kubeconfig", "edge", "provider")
	Expect(err).NotTo(HaveOccurred())
	kubeconfig = filepath.Join(theLab.Dir, "through-hub.kubeconfig")
	Expect(os.WriteFile(kubeconfig, []byte(printed), 0o600)).To(Succeed())
})

// behindProxy returns the values for a spoke that can reach the gateway only through an HTTP proxy.
func behindProxy() lab.Values {
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if gateway, err := net.Dial("tcp", hub.GatewayAddress()); err == nil {
			tunnel.Splice(w, r, &inspected{Conn: gateway})
		}
	}))
	DeferCleanup(proxy.Close)
	// Go uses no proxy for "localhost", but does for this spelling. Nothing listens on that port.
	return lab.Values{"hub.address": "localhost.:1", "env": []corev1.EnvVar{{Name: "HTTPS_PROXY", Value: proxy.URL}}}
}

// kubectl runs the words of a line through the hub, on edge unless the line names another context.
func kubectl(line string, more ...string) func(context.Context) (string, error) {
	return func(ctx context.Context) (string, error) { return hub.Kubectl(ctx, argsOf(line, more...)...) }
}

func command(ctx context.Context, line string, more ...string) *exec.Cmd {
	return hub.Command(ctx, theLab.ControlPlaneBinary("kubectl"), argsOf(line, more...)...)
}

func argsOf(line string, more ...string) []string {
	return append(append([]string{"--kubeconfig", kubeconfig}, strings.Fields(line)...), more...)
}

// start runs a command until the spec ends.
func start(cmd *exec.Cmd) *gexec.Session {
	GinkgoHelper()
	session, err := gexec.Start(cmd, GinkgoWriter, GinkgoWriter)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(func() { session.Kill().Wait() })
	return session
}

// refusal returns what a command that must fail has printed.
func refusal(run func(context.Context) (string, error)) func(context.Context) string {
	return func(ctx context.Context) string {
		if _, err := run(ctx); err != nil {
			return err.Error()
		}
		return "it succeeded"
	}
}
