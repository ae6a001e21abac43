//go:build real && linux

package registries_test

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/e2e/real/sandbox"
	"github.com/hubward/hubward/node/registry"
)

const (
	crioSocket = "/run/crio/crio.sock"

	// While crioObjects exists, the simulated CRI-O gives up on a reload before
	// it comes to the registries, as the real one does over a bad setting.
	crioObjects = "/etc/crio/objects"
)

// simulateCRIO is this binary when it runs as crio, which Debian does not
// package. The signal and the kernel's report of opened files are real.
func simulateCRIO() {
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	listener, err := net.Listen("unix", crioSocket)
	if err != nil {
		panic(err)
	}
	go func() {
		panic(http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "{}") })))
	}()
	fmt.Println("serving")
	for range hangups {
		if _, err := os.Stat(crioObjects); err != nil {
			fmt.Println("reloading")
			_, _ = os.ReadFile("/etc/containers/registries.conf")
			_, _ = os.ReadDir("/etc/containers/registries.conf.d")
		}
	}
}

var _ = Describe("A running CRI-O (simulated)", func() {
	var (
		crio *daemon
		a    *agent
	)
	reloads := func() int { return crio.said("reloading") }
	BeforeEach(func() {
		a = newAgent(skopeo.prepare(), registry.Options{})
		self, err := os.Executable()
		Expect(err).NotTo(HaveOccurred())
		program := filepath.Join(GinkgoT().TempDir(), "crio")
		Expect(os.Symlink(self, program)).To(Succeed())
		Expect(os.MkdirAll(filepath.Dir(crioSocket), 0o755)).To(Succeed())
		DeferCleanup(os.Remove, crioSocket)
		crio = start(program)
		Eventually(crio.said).WithArguments("serving").Should(Equal(1))
	})

	It("is reloaded for a change, a repair and a withdrawal, and for nothing else", func() {
		a.want(hubMirror, "https://"+openHost, withCA)
		Expect(a.sync()).To(be(spokev1.StateProgressing, "Reloading", "registries.conf.d"))
		Eventually(a.sync).Should(beReady())
		Eventually(reloads).Should(Equal(1))

		By("restarting the agent, and adding a password, which is read at every pull")
		a.restart()
		a.want(hubMirror, "https://"+openHost, withLogin)
		Expect(a.sync()).To(beReady())

		Expect(os.RemoveAll("/etc/containers/registries.conf.d")).To(Succeed())
		Eventually(a.sync).Should(beReady())
		a.withdraw()
		Eventually(reloads).Should(Equal(3))
	})

	It("is not reloaded again and again for a file that cannot be repaired", func() {
		const dropIn = "/etc/containers/registries.conf.d/zz-hubward-docker.io.conf"
		a.apply(hubMirror, "https://"+openHost, withCA)
		// A mount point cannot be replaced.
		Expect(sandbox.Bind("/etc/containers/registries.conf", dropIn)).To(Succeed())
		Consistently(a.sync, "1s").Should(be(spokev1.StateFailed, "WriteFailed", dropIn))
		Expect(reloads()).To(BeNumerically("<=", 2))

		Expect(sandbox.Unmount(dropIn)).To(Succeed())
		Eventually(a.sync).Should(beReady())
	})

	It("keeps the node from being ready until it has read the files", func() {
		write(crioObjects, "")
		a.want(hubMirror, "https://"+openHost, withCA)
		Eventually(a.sync).Should(be(spokev1.StateFailed, "ReloadFailed", "has not read /etc/containers/registries.conf.d"))

		Expect(os.Remove(crioObjects)).To(Succeed())
		a.restart()
		Eventually(a.sync).Should(beReady())
		Eventually(reloads).Should(Equal(1))
	})
})
