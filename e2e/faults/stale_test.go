package faults_test

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"sync"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/e2e/lab"
)

// heldBody delivers nothing while its lock is taken.
type heldBody struct {
	io.ReadCloser
	hold *sync.RWMutex
}

func (b heldBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.hold.RLock()
	defer b.hold.RUnlock()
	return n, err
}

// laggingReplica starts one more replica, whose watches stand still while hold is
// locked, and returns its gateway's address.
func laggingReplica(ctx context.Context, hold *sync.RWMutex) string {
	GinkgoHelper()
	account, err := hub.ServiceAccountKubeconfig(ctx, lab.HubNamespace, "hubward-hub")
	Expect(err).NotTo(HaveOccurred())
	config, err := clientcmd.BuildConfigFromFlags("", account)
	Expect(err).NotTo(HaveOccurred())
	target, err := url.Parse(config.Host)
	Expect(err).NotTo(HaveOccurred())
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.Transport, err = rest.TransportFor(config)
	Expect(err).NotTo(HaveOccurred())
	proxy.ModifyResponse = func(r *http.Response) error {
		if r.Request.URL.Query().Has("watch") {
			r.Body = heldBody{r.Body, hold}
		}
		return nil
	}
	api := httptest.NewServer(proxy)
	DeferCleanup(api.Close)

	dir := GinkgoT().TempDir()
	for name, data := range must(ctx, gatewaySecret()).Data {
		Expect(os.WriteFile(filepath.Join(dir, name), data, 0o600)).To(Succeed())
	}
	kubeconfig := filepath.Join(dir, "kubeconfig")
	Expect(clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters: map[string]*clientcmdapi.Cluster{"hub": {Server: api.URL}},
		Contexts: map[string]*clientcmdapi.Context{"hub": {Cluster: "hub"}}, CurrentContext: "hub",
	}, kubeconfig)).To(Succeed())
	free, err := net.Listen("tcp", "127.0.0.1:0")
	Expect(err).NotTo(HaveOccurred())
	Expect(free.Close()).To(Succeed())

	address := free.Addr().String()
	run(exec.Command(theLab.Binary("hubward-hub"), "--kubeconfig="+kubeconfig, "--pod-name=lagging", "--tls-dir="+dir,
		"--gateway-bind-address="+address, "--metrics-bind-address=0", "--health-probe-bind-address=0"))
	Eventually(func() error {
		conn, err := net.Dial("tcp", address)
		if err != nil {
			return err
		}
		return conn.Close()
	}).Should(Succeed())
	return address
}

var _ = Describe("A gateway", func() {
	It("whose cache is behind another's neither withdraws nor downgrades", func(ctx SpecContext) {
		g := enrolledGuest(ctx, "traveller")
		edited, widened := place(ctx, "edited", g.name), place(ctx, "widened", "elsewhere")
		Eventually(ctx, policyNamed(widened.Name)).Should(HaveField("Status.ObservedGeneration", widened.Generation))
		var hold sync.RWMutex
		lagging := laggingReplica(ctx, &hold)
		hold.Lock()
		release := sync.OnceFunc(hold.Unlock)
		defer release()

		patch(ctx, hub, edited, func(p *hubv1.RegistryPolicy) { p.Spec.Template = mirrorSpec("second") })
		patch(ctx, hub, widened, func(p *hubv1.RegistryPolicy) { p.Spec.Placement.ClusterNames = []string{"elsewhere", g.name} })
		place(ctx, "added", g.name)
		held := g.connect(ctx).holdings()
		Expect(held).To(HaveLen(3))

		s := g.at(lagging).greet(ctx, held...).listen()
		Consistently(s.messages).Should(BeEmpty())
		release()
		Eventually(s.answered).Should(BeTrue())
		Expect(s.messages()).To(HaveExactElements(HaveField("GetWelcome()", Not(BeNil())), HaveField("GetAnswered()", Not(BeNil()))))
	})

	It("starts with CRDs missing, withdraws nothing, and serves their kinds once they are back", func(ctx SpecContext) {
		place(ctx, "survivor", edge.Name)
		Eventually(ctx, policyNamed("survivor")).Should(beReady)
		config, stream := must(ctx, configNamed("survivor")), streamOf(ctx, edge.Name)
		DeferCleanup(hub.InstallHub, lab.Values{})
		for _, plural := range []string{"registrypolicies", "jointokens", "contracts"} {
			crd := read[apiextensionsv1.CustomResourceDefinition](hub, "", plural+".hub.hubward.dev")
			Expect(discard(ctx, must(ctx, crd))).To(Succeed())
			Eventually(ctx, gone(crd)).Should(BeTrue())
		}

		Expect(hub.Hub().Restart(ctx)).To(Succeed())
		Eventually(ctx, reportNamed(edge.Name)).Should(And(haveStreamAfter(stream), HaveField("Objects.Orphaned", BeEquivalentTo(1))))
		Expect(hub.Hub().Log()).To(ContainSubstring("A CRD is missing"))

		stream = streamOf(ctx, edge.Name)
		Expect(hub.InstallHub(ctx, nil)).To(Succeed())
		place(ctx, "survivor", edge.Name)
		Eventually(ctx, policyNamed("survivor")).Should(beReady)
		Expect(must(ctx, configNamed("survivor")).UID).To(Equal(config.UID))
		Expect(streamOf(ctx, edge.Name).ID).To(Equal(stream.ID))
		enrolledGuest(ctx, "latecomer")
	})
})
