//go:build real && linux

// Package registries_test proves registry configuration on real container
// runtimes and registries. The node is the sandbox itself: its root is /, and
// its /etc is an overlay.
package registries_test

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"google.golang.org/grpc/grpclog"

	"github.com/hubward/hubward/e2e/real/sandbox"
	"github.com/hubward/hubward/node/host"
)

// address is where every registry listens, on the sandbox's loopback interface.
// It is not in 127/8, which Docker and containerd trust unasked.
const address = "192.0.2.10"

// packages are the Debian packages that bring each program.
var packages = map[string]string{
	"containerd": "containerd", "ctr": "containerd", "dockerd": "docker.io", "docker": "docker.io",
	"skopeo": "skopeo", "docker-registry": "docker-registry", "ip": "iproute2",
}

func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) == "crio" {
		simulateCRIO()
		return
	}
	sandbox.Enter()
	os.Exit(m.Run())
}

func TestRegistries(t *testing.T) {
	RegisterFailHandler(Fail)
	grpclog.SetLoggerV2(grpclog.NewLoggerV2(io.Discard, io.Discard, GinkgoWriter))
	SetDefaultEventuallyTimeout(time.Minute)
	SetDefaultEventuallyPollingInterval(50 * time.Millisecond)
	RunSpecs(t, "Registries on real software")
}

var _ = BeforeSuite(func() {
	Expect(os.Setenv("PATH", os.Getenv("PATH")+":/usr/sbin:/sbin")).To(Succeed())
	for program, name := range packages {
		_, err := exec.LookPath(program)
		Expect(err).NotTo(HaveOccurred(), "install it: apt-get install %s", name)
	}
	for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY"} {
		Expect(os.Unsetenv(name)).To(Succeed())
		Expect(os.Unsetenv(strings.ToLower(name))).To(Succeed())
	}
	for _, dir := range []string{"/etc", "/opt", "/root", "/var/lib"} {
		Expect(sandbox.Overlay(dir)).To(Succeed())
	}
	Expect(run("ip", "address", "add", address+"/32", "dev", "lo")).To(Succeed())
	for name, text := range map[string]string{
		"/etc/hosts":       "127.0.0.1 localhost\n" + address + " " + strings.Join(hostnames, " ") + "\n",
		"/etc/resolv.conf": "nameserver 127.0.0.1\n",
	} {
		Expect(os.RemoveAll(name)).To(Succeed())
		write(name, text)
	}
	startRegistries()
})

// freshNode hides whatever the machine or an earlier spec has in the folders
// that runtimes and the agent use, until the calling container ends.
func freshNode() {
	for _, dir := range []string{
		"/etc/containerd", "/etc/containers", "/etc/crio", "/etc/docker", "/etc/systemd/system", "/root/.config", "/root/.docker",
		"/var/lib/containerd", "/var/lib/containers", "/var/lib/docker", host.StateDir, host.BackupDir,
	} {
		Expect(os.MkdirAll(dir, 0o755)).To(Succeed())
		Expect(sandbox.Tmpfs(dir)).To(Succeed())
		DeferCleanup(sandbox.Unmount, dir)
	}
}

func write(name, text string) {
	GinkgoHelper()
	Expect(os.MkdirAll(filepath.Dir(name), 0o755)).To(Succeed())
	Expect(os.WriteFile(name, []byte(text), 0o644)).To(Succeed())
}

// command has the environment of a system service, and none of the caller's.
func command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=/root"}
	return cmd
}

func run(program string, args ...string) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	if out, err := command(ctx, program, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", program, err, out)
	}
	return nil
}

// daemon is a program that runs until the container that started it ends.
type daemon struct {
	pid   int
	log   *gbytes.Buffer
	ended chan struct{}
}

func start(program string, args ...string) *daemon {
	GinkgoHelper()
	d := &daemon{log: gbytes.NewBuffer(), ended: make(chan struct{})}
	cmd := command(context.Background(), program, args...)
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = d.log, d.log, time.Second
	Expect(cmd.Start()).To(Succeed())
	d.pid = cmd.Process.Pid
	go func() {
		_ = cmd.Wait()
		close(d.ended)
	}()
	DeferCleanup(func() {
		if CurrentSpecReport().Failed() {
			log := d.log.Contents()
			GinkgoWriter.Printf("The end of the log of %s:\n%s\n", program, log[max(0, len(log)-4000):])
		}
		d.stop()
	})
	return d
}

func (d *daemon) stop() {
	select {
	case <-d.ended:
	default:
		_ = syscall.Kill(d.pid, syscall.SIGTERM)
		Eventually(d.ended).Should(BeClosed())
	}
}

// said counts how often the daemon has logged text.
func (d *daemon) said(text string) int { return strings.Count(string(d.log.Contents()), text) }
