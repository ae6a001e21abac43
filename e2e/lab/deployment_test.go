package lab_test

import (
	"context"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hubward/hubward/e2e/lab"
)

func throughGateway(path string) (string, error) {
	once := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := once.Get("http://" + cluster.GatewayAddress() + path)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return string(body), err
}

func podOf(workload lab.Workload) lab.Pod {
	GinkgoHelper()
	pod, err := workload.Pod()
	Expect(err).NotTo(HaveOccurred())
	return pod
}

func readiness(ctx context.Context, namespace, pod string) (string, error) {
	return cluster.Kubectl(ctx, "get", "pod", pod, "-n", namespace, "-o", `jsonpath={.status.conditions[?(@.type=="Ready")].status}`)
}

var _ = Describe("A chart's Deployment", Ordered, func() {
	BeforeAll(func(ctx SpecContext) {
		Expect(cluster.InstallHub(ctx, nil)).To(Succeed())
	})

	It("runs each replica with its pod's arguments", func() {
		second := cluster.Hub().Replica(1)
		Expect(second.Log()).To(ContainSubstring("--namespace=hubward-system --pod-name=%s ", podOf(second).Name))
	})

	It("belongs to the same field manager as if the helm CLI had installed it", func(ctx SpecContext) {
		Expect(cluster.Kubectl(ctx, "get", "deployment", "hubward-hub", "-n", lab.HubNamespace, "--show-managed-fields",
			"-o", `jsonpath={.metadata.managedFields[?(@.operation=="Apply")].manager}`)).To(Equal("helm"))
	})

	It("sends the Service's connections to ready pods only", func(ctx SpecContext) {
		first, second := cluster.Hub().Replica(0), cluster.Hub().Replica(1)
		names := []string{podOf(first).Name, podOf(second).Name}
		for _, name := range names {
			Eventually(throughGateway).WithArguments("/name").Should(Equal(name))
		}

		first.Stop()
		Eventually(readiness).WithArguments(ctx, lab.HubNamespace, names[0]).Should(Equal("False"))
		for range 4 {
			Expect(throughGateway("/name")).To(Equal(names[1]))
		}
		Expect(first.Start(ctx)).To(Succeed())
		Eventually(throughGateway).WithArguments("/name").Should(Equal(names[0]))
	})

	It("restarts a killed process under the same pod name", func() {
		before := podOf(cluster.Hub().Replica(0))
		text, err := os.ReadFile(filepath.Join(theLab.Dir, "pids", "one"))
		Expect(err).NotTo(HaveOccurred())
		Expect(strconv.Atoi(strings.TrimSpace(string(text)))).To(Equal(before.PID))

		Expect(before.PID).NotTo(BeZero())
		Expect(syscall.Kill(before.PID, syscall.SIGKILL)).To(Succeed())
		Eventually(cluster.Hub().Replica(0).Pod).Should(And(
			HaveField("Name", before.Name),
			HaveField("PID", Not(BeElementOf(0, before.PID)))))
	})

	It("keeps a Secret's volume current", func(ctx SpecContext) {
		secret := &corev1.Secret{}
		Expect(cluster.Client.Get(ctx, client.ObjectKey{Namespace: lab.HubNamespace, Name: "hubward-gateway-tls"}, secret)).To(Succeed())
		Eventually(throughGateway).WithArguments("/tls/tls.crt").Should(Equal(string(secret.Data["tls.crt"])))

		By("having cert-manager issue it again")
		Expect(cluster.Client.Delete(ctx, secret)).To(Succeed())
		Eventually(throughGateway).WithArguments("/tls/tls.crt").Should(And(
			HavePrefix("-----BEGIN CERTIFICATE"),
			Not(Equal(string(secret.Data["tls.crt"])))))
	})

	It("adds up the replicas' metrics", func(ctx SpecContext) {
		Expect(cluster.Hub().WaitReady(ctx)).To(Succeed())
		metrics, err := cluster.Hub().Metrics(ctx)
		Expect(err).NotTo(HaveOccurred())
		Expect(metrics.Sum("pets", "kind", "dog")).To(BeEquivalentTo(6))
		Expect(metrics.Sum("pest")).Error().To(MatchError("there is no metric pest"))
	})

	It("replaces pods gracefully on an upgrade, which keeps earlier values", func(ctx SpecContext) {
		before := podOf(cluster.Hub().Replica(0))
		Expect(cluster.InstallHub(ctx, lab.Values{"logLevel": "debug"})).To(Succeed())
		Expect(podOf(cluster.Hub().Replica(0)).Name).NotTo(Equal(before.Name))

		Expect(cluster.InstallHub(ctx, lab.Values{"replicas": 1, "resync": "1m"})).To(Succeed())
		Expect(cluster.Hub().Replica(0).Log()).To(MatchRegexp("terminated\n.*\nstarted with .*--resync=1m --log-level=debug"))
		Expect(cluster.Hub().Replica(1).Pod()).Error().To(HaveOccurred())
	})

	It("records who wrote what", func(ctx SpecContext) {
		mark := time.Now()
		Expect(cluster.Kubectl(ctx, "create", "configmap", "by-admin")).Error().NotTo(HaveOccurred())
		kubeconfig, err := cluster.ServiceAccountKubeconfig(ctx, lab.HubNamespace, "hubward-hub")
		Expect(err).NotTo(HaveOccurred())
		Expect(cluster.Kubectl(ctx, "--kubeconfig", kubeconfig, "-n", "default", "delete", "configmap", "by-admin")).Error().To(HaveOccurred())

		Eventually(cluster.WritesSince).WithArguments(mark, lab.HubUser).Should(ConsistOf(
			lab.Write{Verb: "delete", Resource: "configmaps", Namespace: "default", Name: "by-admin", Code: http.StatusForbidden}))
		Expect(cluster.WritesSince(time.Now(), lab.HubUser)).To(BeEmpty())
	})

	It("answers nothing while the API server is frozen", func(ctx SpecContext) {
		Expect(cluster.Freeze()).To(Succeed())
		Eventually(func() error {
			brief, cancel := context.WithTimeout(ctx, 300*time.Millisecond)
			defer cancel()
			return cluster.Client.List(brief, &corev1.NamespaceList{})
		}).Should(MatchError(context.DeadlineExceeded))
		Expect(cluster.Thaw()).To(Succeed())
		Expect(cluster.Client.List(ctx, &corev1.NamespaceList{})).To(Succeed())
	})

	It("stops the processes when the chart is uninstalled", func() {
		pod := podOf(cluster.Hub())
		Expect(cluster.UninstallWithoutHooks(lab.HubRelease)).To(Succeed())
		Eventually(syscall.Kill).WithArguments(pod.PID, syscall.Signal(0)).Should(MatchError(syscall.ESRCH))
	})
})
