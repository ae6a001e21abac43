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
	"strings"
	"sync"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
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

// freeAddress returns one on loopback that nothing listens on.
func freeAddress() string {
	GinkgoHelper()
	free, err := net.Listen("tcp", "127.0.0.1:0")
	Expect(err).NotTo(HaveOccurred())
	Expect(free.Close()).To(Succeed())
	return free.Addr().String()
}

// laggingReplica starts one more replica, whose watches of the resources with a
// suffix stand still while hold is locked. It returns its gateway's address.
func laggingReplica(ctx context.Context, hold *sync.RWMutex, suffix string) string {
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
		if r.Request.URL.Query().Has("watch") && strings.HasSuffix(r.Request.URL.Path, suffix) {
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

	address := freeAddress()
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
		edited, widened := place(ctx, "edited", g.Name), place(ctx, "widened", "elsewhere")
		Eventually(ctx, policyNamed(widened.Name)).Should(HaveField("Status.ObservedGeneration", widened.Generation))
		var hold sync.RWMutex
		lagging := laggingReplica(ctx, &hold, "")
		hold.Lock()
		release := sync.OnceFunc(hold.Unlock)
		defer release()

		patch(ctx, hub, edited, func(p *hubv1.RegistryPolicy) { p.Spec.Template = mirrorSpec("second") })
		patch(ctx, hub, widened, func(p *hubv1.RegistryPolicy) { p.Spec.Placement.ClusterNames = []string{"elsewhere", g.Name} })
		place(ctx, "added", g.Name)
		held := g.Connect(ctx).Objects()
		Expect(held).To(HaveLen(3))

		s := g.At(lagging).Greet(ctx, held...).Listen()
		Consistently(s.Messages).Should(BeEmpty())
		release()
		Eventually(s.Answered).Should(BeTrue())
		Expect(s.Messages()).To(HaveExactElements(HaveField("GetWelcome()", Not(BeNil())), HaveField("GetAnswered()", Not(BeNil()))))
	})

	It("whose watch of policies stalls gives the older policy neither a new cluster nor a new password", func(ctx SpecContext) {
		member, newcomer := enrolledGuest(ctx, "member"), enrolledGuest(ctx, "newcomer")
		login := create(ctx, &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Namespace: lab.HubNamespace, Name: "mended", Labels: map[string]string{hubv1.ShareLabel: "true"}},
			StringData: map[string]string{"username": "fleet", "password": "for-broken"},
		})
		withLogin := func(host string) spokev1.RegistryConfigSpec {
			spec := mirrorSpec(host)
			spec.Registries[0].Mirrors[0].CredentialsSecretRef = &spokev1.LocalReference{Name: login.Name}
			return spec
		}
		policy := place(ctx, "mended", member.Name)
		patch(ctx, hub, policy, func(p *hubv1.RegistryPolicy) {
			p.Spec.Template, p.Spec.Placement.ClusterSelector = withLogin("broken"), &metav1.LabelSelector{MatchLabels: map[string]string{"wants": "mended"}}
		})
		var hold sync.RWMutex
		lagging := laggingReplica(ctx, &hold, "/registrypolicies")
		old, added := member.At(lagging).Connect(ctx), newcomer.At(lagging).Connect(ctx)
		Expect(old.Objects()).To(HaveLen(1))
		hold.Lock()
		release := sync.OnceFunc(hold.Unlock)
		defer release()

		patch(ctx, hub, policy, func(p *hubv1.RegistryPolicy) { p.Spec.Template = withLogin("mended") })
		patch(ctx, hub, must(ctx, spokeNamed(newcomer.Name)), func(s *hubv1.Spoke) { s.Labels["wants"] = "mended" })
		Consistently(added.Objects).Should(BeEmpty())
		patch(ctx, hub, login, func(s *corev1.Secret) { s.Data["password"] = []byte("for-mended") })
		Consistently(old.Objects).Should(HaveLen(1))

		release()
		mended := HaveField("GetApply().GetSpec()", ContainSubstring("mended.example.com"))
		Eventually(old.Messages).Should(ContainElement(mended))
		Eventually(added.Messages).Should(ContainElement(mended))
		Expect(added.Objects()).To(HaveLen(1))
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
