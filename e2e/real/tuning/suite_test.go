//go:build real && linux

// Package tuning_test runs the agent's tuning against Debian's TuneD, and
// against the real kernel for the net.* sysctls of a network namespace of its
// own. Every other setting is a file in a simulated tree.
package tuning_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/sys/unix"

	"github.com/hubward/hubward/e2e/real/sandbox"
)

const install = "install TuneD as the node image has it: apt-get install --no-install-recommends tuned linux-perf kmod"

func TestMain(m *testing.M) {
	sandbox.Enter()
	os.Exit(m.Run())
}

func TestTuning(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(time.Minute)
	SetDefaultEventuallyPollingInterval(50 * time.Millisecond)
	RunSpecs(t, "Tuning")
}

var _ = BeforeSuite(func() {
	Expect("/usr/sbin/tuned").To(BeAnExistingFile(), install)
	Expect(exec.Command("/usr/bin/python3", "-c", "import perf").Run()).To(Succeed(), install)

	// TuneD's daemon must find nothing of this machine's to change.
	Expect(sandbox.Overlay("/etc")).To(Succeed())
	for _, dir := range []string{"/dev", "/boot", "/var/log", "/proc/irq"} {
		if _, err := os.Stat(dir); err == nil {
			Expect(sandbox.Tmpfs(dir)).To(Succeed())
		}
	}
	makeDevices("/dev")

	// Without this, libudev refuses a /sys that is not a sysfs.
	GinkgoT().Setenv("SYSTEMD_DEVICE_VERIFY_SYSFS", "0")
})

func makeDevices(dir string) {
	for name, minor := range map[string]uint32{"null": 3, "urandom": 9} {
		Expect(unix.Mknod(filepath.Join(dir, name), unix.S_IFCHR|0o666, int(unix.Mkdev(1, minor)))).To(Succeed())
	}
	Expect(os.WriteFile(filepath.Join(dir, "cpu_dma_latency"), nil, 0o600)).To(Succeed())
}
