package faults_test

import (
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/hubward/hubward/e2e/lab"
)

// run starts a program, until the spec ends. It dies with the suite.
func run(cmd *exec.Cmd) {
	GinkgoHelper()
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = GinkgoWriter, GinkgoWriter, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	Expect(cmd.Start()).To(Succeed())
	DeferCleanup(func() {
		Expect(cmd.Process.Kill()).To(Succeed())
		Expect(cmd.Wait()).To(MatchError("signal: killed"))
	})
}

// haproxy passes TCP to both replicas, drops what is idle for the timeout, and
// returns its address.
func haproxy(timeout string) string {
	GinkgoHelper()
	program, err := exec.LookPath("haproxy")
	if err != nil {
		program, err = exec.LookPath("/usr/sbin/haproxy")
	}
	Expect(err).NotTo(HaveOccurred(), "install the package haproxy")
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Expect(err).NotTo(HaveOccurred())
	defer listener.Close()
	socket, err := listener.(*net.TCPListener).File()
	Expect(err).NotTo(HaveOccurred())
	defer socket.Close()

	config := filepath.Join(GinkgoT().TempDir(), "haproxy.cfg")
	Expect(os.WriteFile(config, fmt.Appendf(nil, `
global
  maxconn 100
listen hubward
  mode tcp
  bind fd@3
  timeout connect 5s
  timeout client %s
  timeout server %[1]s
  server first %s
  server second %s
`, timeout, gatewayOf(0), gatewayOf(1)), 0o600)).To(Succeed())
	cmd := exec.Command(program, "-db", "-f", config)
	cmd.ExtraFiles = []*os.File{socket}
	run(cmd)
	return listener.Addr().String()
}

// tunnel answers an HTTP CONNECT with a connection to the gateway.
func tunnel(w http.ResponseWriter) error {
	back, err := net.Dial("tcp", hub.GatewayAddress())
	if err != nil {
		return err
	}
	defer back.Close()
	front, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return err
	}
	go func() {
		defer front.Close()
		_, _ = io.Copy(front, io.MultiReader(strings.NewReader("HTTP/1.1 200 OK\r\n\r\n"), back)) // Closing passes any failure on.
	}()
	_, err = io.Copy(back, buffered)
	return err
}

var _ = Describe("HAProxy in front of the gateway", func() {
	It("keeps a stream with an idle timeout of 13 s; with one of 3 s, no status flaps and the spoke writes nothing", func(ctx SpecContext) {
		place(ctx, "proxied", edge.Name)
		Eventually(ctx, policyNamed("proxied")).Should(beReady)
		g, opened := enrolledGuest(ctx, "patient"), time.Now()
		kept := g.At(haproxy("13s")).Connect(ctx)

		direct := streamOf(ctx, edge.Name)
		redirect(ctx, lab.Values{"hub.address": haproxy("3s")})
		nextStream := func(ctx context.Context) {
			Eventually(ctx, reportNamed(edge.Name)).Should(haveStreamAfter(direct))
			direct = streamOf(ctx, edge.Name)
		}
		nextStream(ctx)
		nextStream(ctx)
		Eventually(ctx, spokeNamed(edge.Name)).Should(beConnected)
		since := time.Now()
		for range 3 {
			nextStream(ctx)
		}
		Expect(statusWrites(edge.Name, since)).To(BeEmpty())
		Expect(hub.WritesSince(since, lab.HubUser)).NotTo(ContainElement(HaveField("Resource", "registrypolicies/status")))
		Expect(edge.WritesSince(since, lab.SpokeUser)).NotTo(ContainElement(HaveField("Resource", Not(Equal("leases")))))

		Eventually(time.Now).Should(BeTemporally(">", opened.Add(15*time.Second)))
		// The guest sends no heartbeats, for which the hub cuts it off in the end.
		Expect(kept.Ended()).To(Or(Succeed(), MatchError(ContainSubstring("the spoke was silent"))))
	})
})

var _ = Describe("HTTPS_PROXY", func() {
	It("carries a spoke's enrolment and stream, with the proxy's password", func(ctx SpecContext) {
		// Go uses no proxy for "localhost" or 127.0.0.1, but does for this spelling.
		_, port, _ := net.SplitHostPort(hub.GatewayAddress())
		address, login := net.JoinHostPort("localhost.", port), "Basic "+base64.StdEncoding.EncodeToString([]byte("edge:s3cret"))
		var tunnels atomic.Int32
		proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Method != http.MethodConnect || r.Host != address || r.Header.Get("Proxy-Authorization") != login {
				w.WriteHeader(http.StatusProxyAuthRequired)
				return
			}
			tunnels.Add(1)
			GinkgoWriter.Println("a tunnel ended:", tunnel(w))
		}))
		DeferCleanup(proxy.Close)

		redirect(ctx, lab.Values{"hub.address": address, "env": []corev1.EnvVar{{Name: "HTTPS_PROXY", Value: "http://edge:s3cret@" + proxy.Listener.Addr().String()}}})
		loseCertificate(ctx)
		place(ctx, "tunnelled", edge.Name)
		Eventually(ctx, policyNamed("tunnelled")).Should(beReady)
		Expect(stored(corev1.TLSCertKey)(ctx)).To(HaveLen(1))
		Expect(tunnels.Load()).To(BeNumerically(">=", 2))
	})
})
