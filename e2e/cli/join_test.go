package cli_test

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/onsi/gomega/gexec"

	"github.com/hubward/hubward/e2e/lab"
)

var _ = Describe("hubward join", func() {
	DescribeTable("refuses, before it writes anything", func(ctx SpecContext, line, message string) {
		Expect(hubward(ctx, "join "+line)).To(exit(1, message))
		Expect(hub.Kubectl(ctx, "get", "jointokens", "-o", "name")).To(BeEmpty())
	},
		Entry("no hub", "--context edge", "name the hub with --hub-context"),
		Entry("a forgotten --context", "--hub-context hub", "the current context is the hub"),
		Entry("swapped contexts", "--hub-context edge --context hub", "is not a hub; choose one with --hub-context"),
		Entry("a bad name", "Bad_Name --hub-context hub --context edge", "cannot name a cluster"),
		Entry("a bad label", "--hub-context hub --context edge --label region", "must be key=value"),
		Entry("a value that it sets itself", "--hub-context hub --context edge --set hub.address=x:1", "use --address"),
		Entry("a second name for a spoke", "other --hub-context hub --context edge", "has joined as edge; pass --force"),
		Entry("a connected cluster's name", "edge --hub-context hub --context hub --replace", "another cluster is connected as edge"),
	)

	// The hub is the cluster that joins, which spares a third API server.
	Describe("on the way to a connection", Ordered, func() {
		const join = "join self --hub-context hub --context hub "

		// stuck runs a join until it has said why it waits, interrupts it, and returns all that it said.
		stuck := func(ctx SpecContext, why string, args ...string) string {
			GinkgoHelper()
			args = append([]string{"join", "self", "--hub-context=hub", "--context=hub"}, args...)
			session, err := gexec.Start(command(ctx, theLab.Binary("hubward"), args...), GinkgoWriter, GinkgoWriter)
			Expect(err).NotTo(HaveOccurred())
			Eventually(session.Err).Should(gbytes.Say("Waiting: .*" + why))
			Eventually(session.Interrupt()).Should(gexec.Exit(1))
			Expect(session.Err).To(gbytes.Say("self has not connected: .*" + why + ".*\nFix: "))
			return string(session.Err.Contents())
		}
		spokeField := func(ctx SpecContext, object, path string) (string, error) {
			return hub.Kubectl(ctx, "-n", lab.SpokeNamespace, "get", object, "-o", "jsonpath={"+path+"}")
		}

		It("leaves no token after Helm has failed", func(ctx SpecContext) {
			Expect(hubward(ctx, join+"--set logLevel=loud")).To(exit(1, "logLevel"))
			// Only the API server refuses this, so it leaves a failed release.
			Expect(hubward(ctx, join+"--set priorityClassName=Not_A_Name")).To(exit(1, "priorityClassName"))
			Expect(hub.Kubectl(ctx, "get", "jointokens", "-o", "name")).To(BeEmpty())
		})

		It("drops the failed values, and says that a proxy ends TLS", func(ctx SpecContext) {
			proxy := httptest.NewUnstartedServer(http.NotFoundHandler())
			proxy.EnableHTTP2, proxy.Config.ErrorLog = true, log.New(io.Discard, "", 0)
			proxy.StartTLS()
			defer proxy.Close()
			stuck(ctx, "caPin", "--address", proxy.Listener.Addr().String(), "--set", "hub.serverName=example.com")
			Expect(doctor(ctx, "")).To(And(
				finds("spoke/gateway", "failed", "not the CA which spokes pin", "no proxy on the way ends TLS"),
				finds("spoke/identity", "failed", "has not enrolled", "hubward join"),
				finds("spoke/connection", "failed", "the spoke says", "hubward join"),
			))
			proxy.Close()
			Expect(doctor(ctx, "")).To(finds("spoke/gateway", "failed", "cannot reach", "firewalls"))
		})

		It("says that it leaves the earlier address, and that the certificate lacks a name", func(ctx SpecContext) {
			Expect(stuck(ctx, "wrong.example.com", "--set", "hub.serverName=wrong.example.com")).To(ContainSubstring("to the hub's own address, " + hub.GatewayAddress()))
			Expect(doctor(ctx, "")).To(finds("spoke/certificate-name", "failed", "wrong.example.com", "gateway.externalNames"))
			Expect(hub.Kubectl(ctx, "get", "jointokens", "-o", "name")).To(MatchRegexp(`^\S+\n$`), "the earlier try's token is gone")
		})

		It("connects, with labels, values and images", func(ctx SpecContext) {
			values := filepath.Join(GinkgoT().TempDir(), "values.yaml")
			Expect(os.WriteFile(values, []byte("token: ''\naccept: {kinds: [Tuning]}\n"), 0o600)).To(Succeed())
			joined := hubward(ctx, join+"--label tier=one --image-prefix registry.example.com/team --image-tag v9 -o json -f", values)
			Expect(decode[struct{ Connected bool }](joined).Connected).To(BeTrue())
			Expect(joined.Out + joined.Err).NotTo(ContainSubstring("hubward_"))
			Expect(hub.Kubectl(ctx, "get", "spoke/self", "--show-labels")).To(MatchRegexp(`self +True .*tier=one`))
			Expect(hub.Kubectl(ctx, "get", "jointokens", "-o", "name")).To(BeEmpty())
			Expect(spokeField(ctx, "deployment/hubward-spoke", "..image")).To(Equal("registry.example.com/team/hubward-spoke:v9"))
		})

		It("makes a release that Helm can upgrade", func(ctx SpecContext) {
			Expect(hub.InstallSpoke(ctx, lab.Values{"logLevel": "debug"})).To(Succeed())
		})

		It("takes over from a Helm that was killed, only when told to", func(ctx SpecContext) {
			leavePending(hub)
			Expect(hubward(ctx, join)).To(exit(1, "pending-upgrade", "--force"))
			Expect(hubward(ctx, join+"--force --timeout 0")).To(exit(0, "self is set to dial"))
		})

		It("changes a label when run again, with no token, and keeps name and values", func(ctx SpecContext) {
			again := hubward(ctx, "join --hub-context hub --context hub --label tier=two")
			Expect(again).To(exit(0, "self is connected"))
			Expect(again.Err).NotTo(ContainSubstring("token"))
			Expect(hub.Kubectl(ctx, "get", "spoke/self", "--show-labels")).To(ContainSubstring("tier=two"))
			Expect(spokeField(ctx, "configmap/hubward-spoke", ".data")).To(And(ContainSubstring("- Tuning"), ContainSubstring("team/hubward-node:v9")))
			Expect(spokeField(ctx, "deployment/hubward-spoke", "..args")).To(ContainSubstring("--log-level=debug"))
		})

		It("does not take the old connection for proof of new values", func(ctx SpecContext) {
			stuck(ctx, "the hub says: disconnected", "--set", "hub.serverName=wrong.example.com")
			closed := httptest.NewServer(http.NotFoundHandler())
			closed.Close()
			stuck(ctx, "the hub says: disconnected", "--address", closed.Listener.Addr().String())
			Expect(doctor(ctx, "")).To(finds("spoke/gateway", "failed", "cannot reach", "if only clusters are meant to reach it, add --hub-context"))
			Expect(hubward(ctx, join)).To(exit(0, "self is connected"))

			By("changing only the pod, as a proxy's address does")
			stream := func() (string, error) {
				return hub.Kubectl(ctx, "get", "spokereport/self", "-o", "jsonpath={.stream.id}")
			}
			before, err := stream()
			Expect(err).NotTo(HaveOccurred())
			Expect(hubward(ctx, join+"--set env[0].name=SITE,env[0].value=new")).To(exit(0, "self is connected"))
			Expect(stream()).NotTo(Equal(before))
		})

		It("offers to set containerd's config_path on kubeadm's nodes, as doctor does", func(ctx SpecContext) {
			const value = "--set nodeAgent.manageContainerdConfig=true"
			Expect(hub.AddNodes(ctx, lab.Node{Name: "stock"})).To(Succeed())
			DeferCleanup(func(ctx SpecContext) { Expect(hub.Kubectl(ctx, "delete", "node", "stock")).Error().To(Succeed()) })
			for _, name := range []string{"kubeadm-config", "cluster-autoscaler-status"} {
				Expect(hub.Kubectl(ctx, "-n", "kube-system", "create", "configmap", name)).Error().To(Succeed())
				DeferCleanup(func(ctx SpecContext) {
					Expect(hub.Kubectl(ctx, "-n", "kube-system", "delete", "configmap", name)).Error().To(Succeed())
				})
			}
			Expect(hubward(ctx, join+"--timeout 0 --set nodeAgent.startupTaint=example.com/new").Err).To(ContainSubstring(value))
			Expect(doctor(ctx, "")).To(And(
				finds("spoke/containerd", "warning", "kubeadm leaves containerd without a config_path", value),
				finds("spoke/startup-taint", "warning", "example.com/new", "startup-taint.cluster-autoscaler.kubernetes.io/hubward"),
			))
		})

		It("brings back a cluster that has left", func(ctx SpecContext) {
			Expect(hubward(ctx, "leave --context hub --hub-context hub --keep --yes")).To(exit(0))
			Expect(hubward(ctx, join)).To(exit(0, "self is connected"))
		})
	})
})
