package cli_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hubward/hubward/e2e/lab"
)

type finding struct{ Check, Outcome, Message, Fix string }

func doctor(ctx context.Context, flags string) []finding {
	GinkgoHelper()
	ended := hubward(ctx, "doctor -o json "+flags)
	report := decode[struct {
		Healthy  bool
		Findings []finding
	}](ended)
	Expect(report.Healthy).To(Equal(ended.Code == 0), "the exit code is %d", ended.Code)
	return report.Findings
}

func finds(check, outcome, message, fix string) types.GomegaMatcher {
	return ContainElement(And(HaveField("Check", check), HaveField("Outcome", outcome),
		HaveField("Message", ContainSubstring(message)), HaveField("Fix", ContainSubstring(fix))))
}

var _ = Describe("hubward doctor", func() {
	It("passes a healthy hub and a healthy spoke", func(ctx SpecContext) {
		Expect(hubward(ctx, "doctor")).To(exit(0, `ok +hub/crds`, `ok +hub/rbac`, `ok +hub/cert-manager`, `ok +hub/controller`, `ok +hub/gateway`, `ok +hub/certificate-name`))
		Expect(hubward(ctx, "doctor --context edge --hub-context hub")).To(exit(0, `ok +spoke/rbac`, `ok +spoke/gateway`, `ok +spoke/connection`, `ok +spoke/clock`, "0 failed, 0 with a warning"))
		Expect(doctor(ctx, "--context edge")).To(finds("spoke/connection", "skipped", "only the hub knows", "--hub-context"))
	})

	It("says where there is no chart", func(ctx SpecContext) {
		Expect(hubward(ctx, "doctor -n default")).To(exit(1, `failed +cluster/chart +neither`, `Fix: .*hubward join`))
	})

	It("finds an old server with a wrong clock, which a proxy simulates", func(ctx SpecContext) {
		target, err := url.Parse(edge.Config.Host)
		Expect(err).NotTo(HaveOccurred())
		proxy := httputil.NewSingleHostReverseProxy(target)
		proxy.Transport, err = rest.TransportFor(edge.Config)
		Expect(err).NotTo(HaveOccurred())
		mux := http.NewServeMux()
		mux.Handle("/", proxy)
		mux.HandleFunc("/version", func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Date", time.Now().Add(-time.Hour).UTC().Format(http.TimeFormat))
			fmt.Fprint(w, `{"gitVersion": "v1.29.4-eks"}`)
		})
		server := httptest.NewServer(mux)
		defer server.Close()
		kubeconfig := filepath.Join(GinkgoT().TempDir(), "kubeconfig")
		Expect(os.WriteFile(kubeconfig, fmt.Appendf(nil, "{current-context: c, contexts: [{name: c, context: {cluster: c}}], clusters: [{name: c, cluster: {server: %q}}]}", server.URL), 0o600)).To(Succeed())

		Expect(doctor(ctx, "--kubeconfig "+kubeconfig+" --hub-kubeconfig "+hub.Kubeconfig)).To(And(
			finds("cluster/kubernetes", "failed", "v1.29.4", "1.30"),
			finds("cluster/clock", "failed", "behind this machine", "chrony"),
			finds("spoke/clock", "failed", "behind the hub", "chrony"),
		))
	})

	It("finds a node with a wrong clock", func(ctx SpecContext) {
		lease := func(name string, ahead time.Duration) string {
			return fmt.Sprintf("{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {namespace: kube-node-lease, name: %s}, spec: {renewTime: %q}}",
				name, time.Now().Add(ahead).UTC().Format(metav1.RFC3339Micro))
		}
		given(ctx, "#\n"+lease("punctual", 0))
		Expect(doctor(ctx, "")).To(finds("cluster/node-clocks", "ok", "1 node", ""))
		given(ctx, "#\n"+lease("hasty", time.Hour))
		Expect(doctor(ctx, "")).To(finds("cluster/node-clocks", "failed", "hasty is", "chrony"))
	})

	It("finds what a half-installed hub lacks", func(ctx SpecContext) {
		configMap, secret := &corev1.ConfigMap{}, &corev1.Secret{}
		Expect(hub.Client.Get(ctx, client.ObjectKey{Namespace: lab.HubNamespace, Name: "hubward-hub"}, configMap)).To(Succeed())
		Expect(hub.Client.Get(ctx, client.ObjectKey{Namespace: lab.HubNamespace, Name: "hubward-gateway-tls"}, secret)).To(Succeed())
		plain := httptest.NewServer(http.NotFoundHandler())
		defer plain.Close()
		given(ctx, `
apiVersion: v1
kind: Namespace
metadata: {name: half}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: hubward-gateway, namespace: half, labels: {app.kubernetes.io/name: hubward-hub}}
spec: {secretName: unissued, dnsNames: [hub.example.com], issuerRef: {name: missing}}`)
		configMap.Data["address"], configMap.Data["serverName"] = plain.Listener.Addr().String(), "hubward-gateway.half.svc"
		for _, obj := range []client.Object{
			&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "half", Name: configMap.Name, Labels: configMap.Labels}, Data: configMap.Data},
			&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "half", Name: secret.Name}, Data: secret.Data},
		} {
			Expect(hub.Client.Create(ctx, obj)).To(Succeed())
		}
		Eventually(ctx, doctor).WithArguments("-n half").Should(And(
			finds("hub/rbac", "failed", "half/hubward-hub may not", "helm upgrade"),
			finds("hub/cert-manager", "failed", "is not ready", "describe certificates"),
			finds("hub/controller", "failed", "no Deployment", "helm upgrade"),
			finds("hub/gateway", "failed", "cannot reach", "pass TCP through"),
			finds("hub/certificate-name", "failed", "hubward-gateway.half.svc", "gateway.externalNames"),
		))
	})

	It("finds what a damaged spoke lacks, which a join then mends", func(ctx SpecContext) {
		edge.Spoke().Stop()
		DeferCleanup(func(ctx SpecContext) {
			Expect(hubward(ctx, "join --hub-context hub --context edge --timeout 0")).To(exit(0))
			Expect(edge.Spoke().Start(ctx)).To(Succeed())
			Eventually(ctx, polling("doctor --context edge --hub-context hub")).Should(exit(0))
		})
		Expect(edge.Kubectl(ctx, "delete", "crd/solvers.spoke.hubward.dev", "clusterrolebinding/hubward-spoke")).Error().NotTo(HaveOccurred())

		By("describing it from the hub")
		Eventually(ctx, polling("describe spoke edge")).Should(exit(0, `Connected: +False`, `Why not: +Disconnected: disconnected at`, `Last seen: +20\S+ \(\S+ ago\)`))
		Expect(doctor(ctx, "")).To(finds("hub/spokes", "warning", "edge", "hubward describe spoke"))
		Expect(doctor(ctx, "--context edge --hub-context hub")).To(And(
			finds("spoke/crds", "failed", "solvers.spoke.hubward.dev", "helm upgrade"),
			finds("spoke/rbac", "failed", "may not", "helm upgrade"),
			finds("spoke/controller", "failed", "", "kubectl"),
			finds("spoke/connection", "failed", "disconnected at", "logs"),
		))
	})
})
