package access_test

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/onsi/gomega/gexec"
	"helm.sh/helm/v4/pkg/action"
	"helm.sh/helm/v4/pkg/chart/common"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/kube"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/cli-runtime/pkg/genericclioptions"

	"github.com/hubward/hubward/e2e/lab"
	. "github.com/hubward/hubward/e2e/spec"
)

var _ = Describe("kubectl through the hub", func() {
	It("applies, gets, watches and deletes, and both audit logs name the user", func(ctx SpecContext) {
		began := time.Now()
		watch := start(command(ctx, "get configmaps --watch --output name"))
		apply := command(ctx, "apply --filename -")
		apply.Stdin = strings.NewReader("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: notes}\ndata: {to: edge}")
		Eventually(ctx, start(apply)).Should(gexec.Exit(0))
		Eventually(ctx, watch).Should(gbytes.Say("configmap/notes"))
		Expect(Get(ctx, edge, &corev1.ConfigMap{ObjectMeta: In("default", "notes")}).Data).To(HaveKeyWithValue("to", "edge"))
		Expect(kubectl("explain configmap.data")(ctx)).To(ContainSubstring("FIELD"))
		Expect(kubectl("delete configmap notes --dry-run=server")(ctx)).To(ContainSubstring("dry run"))
		Expect(kubectl("delete configmap notes")(ctx)).To(ContainSubstring("deleted"))

		Eventually(edge.WritesSince).WithArguments(began, "hubward:"+lab.AdminUser).Should(
			ContainElement(lab.Write{Verb: "create", Resource: "configmaps", Namespace: "default", Name: "notes", Code: http.StatusCreated}))
		Eventually(hub.WritesSince).WithArguments(began, lab.AdminUser).Should(
			ContainElement(lab.Write{Verb: "create", Resource: "clusters/proxy", Name: "edge", Code: http.StatusCreated}))
	})

	It("installs and uninstalls a Helm chart", func(ctx SpecContext) {
		flags := genericclioptions.NewConfigFlags(true)
		flags.KubeConfig, flags.CacheDir = &kubeconfig, new(GinkgoT().TempDir())
		helm := action.NewConfiguration()
		Expect(helm.Init(flags, "default", "secret")).To(Succeed())
		install := action.NewInstall(helm)
		install.ReleaseName, install.Namespace, install.WaitStrategy = "small", "default", kube.StatusWatcherStrategy
		install.Timeout = time.Minute
		Expect(install.RunWithContext(ctx, &chart.Chart{
			Metadata:  &chart.Metadata{APIVersion: chart.APIVersionV2, Name: "small", Version: "1.0.0"},
			Templates: []*common.File{{Name: "templates/a.yaml", Data: []byte("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: charted}")}},
		}, nil)).Error().To(Succeed())
		charted := Fetch(edge, &corev1.ConfigMap{ObjectMeta: In("default", "charted")})
		Expect(charted(ctx)).NotTo(BeNil())

		uninstall := action.NewUninstall(helm)
		uninstall.WaitStrategy = kube.HookOnlyStrategy
		Expect(uninstall.Run("small")).Error().To(Succeed())
		Expect(charted(ctx)).To(BeNil())
	})

	It("follows a log, and closes the kubelet's end when the client vanishes", func(ctx SpecContext) {
		logs := start(command(ctx, "logs --follow shell"))
		for _, line := range []string{"first", "second"} {
			Eventually(ctx, pod.Lines).Should(BeSent(line))
			Eventually(ctx, logs).Should(gbytes.Say(line))
		}
		logs.Kill()
		Eventually(ctx, pod.Readers.Load).Should(BeZero())
	})

	DescribeTable("runs commands, copies files and forwards ports", func(ctx SpecContext, websockets bool) {
		GinkgoT().Setenv("KUBECTL_REMOTE_COMMAND_WEBSOCKETS", fmt.Sprint(websockets))
		GinkgoT().Setenv("KUBECTL_PORT_FORWARD_WEBSOCKETS", fmt.Sprint(websockets))
		shout := command(ctx, "exec --stdin shell -- tr a-z A-Z")
		shout.Stdin = strings.NewReader("hello")
		Expect(shout.Output()).To(BeEquivalentTo("HELLO"))

		dir, content := GinkgoT().TempDir(), make([]byte, 8<<20)
		Expect(rand.Read(content)).Error().To(Succeed())
		Expect(os.WriteFile(filepath.Join(dir, "here"), content, 0o600)).To(Succeed())
		Expect(kubectl("cp", filepath.Join(dir, "here"), "shell:"+filepath.Join(dir, "there"))(ctx)).Error().To(Succeed())
		Expect(kubectl("cp", "shell:"+filepath.Join(dir, "there"), filepath.Join(dir, "back"))(ctx)).Error().To(Succeed())
		back, err := os.ReadFile(filepath.Join(dir, "back"))
		Expect(err).NotTo(HaveOccurred())
		Expect(bytes.Equal(back, content)).To(BeTrue(), "%d of %d bytes came back", len(back), len(content))

		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "served") }))
		DeferCleanup(server.Close)
		forward := start(command(ctx, "port-forward --address 127.0.0.1 shell", fmt.Sprint(":", server.Listener.Addr().(*net.TCPAddr).Port)))
		Eventually(ctx, forward).Should(gbytes.Say("Forwarding from .* ->"))
		answer, err := server.Client().Get("http://" + regexp.MustCompile(`127\S+`).FindString(string(forward.Out.Contents())))
		Expect(err).NotTo(HaveOccurred())
		defer answer.Body.Close()
		Expect(io.ReadAll(answer.Body)).To(BeEquivalentTo("served"))
	}, Entry("over WebSocket", true), Entry("over SPDY", false))

	It("leaves the hub's own discovery in order", func(ctx SpecContext) {
		listed := start(hub.Command(ctx, theLab.ControlPlaneBinary("kubectl"), "api-resources", "--output", "name"))
		Eventually(ctx, listed).Should(gexec.Exit(0))
		Expect(listed.Err.Contents()).To(BeEmpty())
		Expect(string(listed.Out.Contents())).NotTo(ContainSubstring("access.hubward.dev"))
	})
})
