//go:build vm && linux

package vm_test

import (
	"bufio"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

// machine is a QEMU guest that runs commands, through the serial port that its init listens on.
type machine struct {
	root, disk, console string

	qemu     *exec.Cmd
	commands io.Writer
	answers  chan string
}

// startMachine boots a copy of a folder.
func startMachine(ctx context.Context, root string) *machine {
	GinkgoHelper()
	dir := GinkgoT().TempDir()
	m := &machine{root: root, disk: filepath.Join(dir, "disk"), console: filepath.Join(dir, "console")}
	// GRUB would not see what is only in a journal.
	out, err := exec.CommandContext(ctx, "mke2fs", "-q", "-t", "ext4", "-O", "^has_journal", "-d", root, m.disk, "3G").CombinedOutput()
	Expect(err).NotTo(HaveOccurred(), "%s", out)
	DeferCleanup(m.powerOff)
	m.powerOn(ctx)
	return m
}

// powerOn starts GRUB, and waits for the guest's init. The processor is emulated, so that this needs no KVM.
func (m *machine) powerOn(ctx context.Context) {
	GinkgoHelper()
	qemu := exec.Command("qemu-system-x86_64", "-nodefaults", "-no-reboot", "-display", "none", "-accel", "tcg", "-smp", "1", "-m", "2G",
		"-kernel", filepath.Join(m.root, "boot/grub/core.img"),
		"-drive", "if=none,id=disk,format=raw,cache=unsafe,file="+m.disk, "-device", "nvme,drive=disk,serial=root",
		"-netdev", "user,id=net,ipv6=off,net=192.0.2.0/24,host="+hostAddress, "-device", "virtio-net-pci,netdev=net,romfile=",
		"-device", "VGA", "-serial", "file:"+m.console, "-serial", "stdio")
	qemu.Stderr = GinkgoWriter
	stdin, err := qemu.StdinPipe()
	Expect(err).NotTo(HaveOccurred())
	stdout, err := qemu.StdoutPipe()
	Expect(err).NotTo(HaveOccurred())
	Expect(qemu.Start()).To(Succeed())
	answers := make(chan string)
	m.qemu, m.commands, m.answers = qemu, stdin, answers
	go func() {
		defer close(answers)
		lines := bufio.NewScanner(stdout)
		lines.Buffer(nil, 1<<20)
		for lines.Scan() {
			answers <- lines.Text()
		}
	}()
	Eventually(ctx, answers).Should(Receive(HaveSuffix("booted")), func() string {
		console, _ := os.ReadFile(m.console)
		return "the guest has not booted; its console says:\n" + string(console)
	})
}

func (m *machine) powerOff() {
	if m.qemu != nil {
		_, _ = m.qemu.Process.Kill(), m.qemu.Wait() // It may have ended by itself.
	}
}

// try runs commands with `bash -e`, and returns what they printed.
func (m *machine) try(ctx context.Context, commands string) (string, error) {
	if err := m.send(commands); err != nil {
		return "", err
	}
	select {
	case <-ctx.Done():
		return "", ctx.Err()
	case answer, open := <-m.answers:
		if !open {
			return "", errors.New("QEMU has ended")
		}
		code, encoded, _ := strings.Cut(answer, " ")
		out, err := base64.StdEncoding.DecodeString(encoded)
		if code != "0" {
			return "", fmt.Errorf("%q ended with %s: %s", commands, code, out)
		}
		return strings.TrimSpace(string(out)), err
	}
}

func (m *machine) send(commands string) error {
	_, err := fmt.Fprintln(m.commands, base64.StdEncoding.EncodeToString([]byte(commands)))
	return err
}

func (m *machine) run(ctx context.Context, commands string) string {
	GinkgoHelper()
	out, err := m.try(ctx, commands)
	Expect(err).NotTo(HaveOccurred())
	return out
}

// sysctls returns a function that reads the keys, with a space between their values.
func (m *machine) sysctls(keys ...string) func(context.Context) (string, error) {
	return func(ctx context.Context) (string, error) {
		return m.try(ctx, "echo $(sysctl --values "+strings.Join(keys, " ")+")")
	}
}

// reboot boots the same disk again. It starts a new QEMU, since GRUB hangs after a warm reset.
func (m *machine) reboot(ctx context.Context) {
	GinkgoHelper()
	Expect(m.send("sync; echo b >/proc/sysrq-trigger")).To(Succeed())
	Eventually(ctx, m.answers).Should(BeClosed())
	m.powerOff()
	m.powerOn(ctx)
}
