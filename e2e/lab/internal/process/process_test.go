package process_test

import (
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/hubward/hubward/e2e/lab/internal/process"
)

func shell(ctx context.Context, dir, script string, files ...*os.File) *process.Process {
	return process.Start(ctx, process.Spec{
		LogFile: filepath.Join(dir, "log"),
		PIDFile: filepath.Join(dir, "pid"),
		Command: func(context.Context) (*exec.Cmd, error) {
			cmd := exec.Command("/bin/sh", "-c", script)
			cmd.ExtraFiles = files
			return cmd, nil
		},
	})
}

func TestNothingOutlivesAKilledLab(t *testing.T) {
	if dir := os.Getenv("DOOMED_LAB_DIR"); dir != "" {
		// A program with a child, both deaf to SIGHUP, and itself frozen.
		<-shell(t.Context(), dir, `trap '' HUP; sleep 600 & echo up >&3; kill -STOP $$; wait`, os.NewFile(3, "pipe")).Done()
		return
	}

	g := NewWithT(t)
	reader, writer, err := os.Pipe()
	g.Expect(err).NotTo(HaveOccurred())
	defer reader.Close()
	g.Expect(reader.SetDeadline(time.Now().Add(time.Minute))).To(Succeed())
	lab := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	lab.Env = append(os.Environ(), "DOOMED_LAB_DIR="+t.TempDir())
	lab.ExtraFiles = []*os.File{writer}
	g.Expect(lab.Start()).To(Succeed())
	writer.Close()
	g.Expect(io.ReadFull(reader, make([]byte, len("up\n")))).Error().NotTo(HaveOccurred())

	g.Expect(lab.Process.Signal(syscall.SIGKILL)).To(Succeed())
	g.Expect(lab.Wait()).To(MatchError(ContainSubstring("killed")))
	// The pipe ends only when every process that inherited it has.
	g.Expect(io.ReadAll(reader)).To(BeEmpty())
}

func TestCrashesAreCountedAndExplained(t *testing.T) {
	g := NewWithT(t)
	p := shell(t.Context(), t.TempDir(), "exit 3")
	t.Cleanup(func() { <-p.Done() })
	g.Eventually(p.Status, time.Minute).Should(And(
		HaveField("Crashes", BeNumerically(">=", 2)),
		HaveField("Ready", false),
		HaveField("Problem", "the process ended: exit status 3")))
}

func TestTerminateKillsWhatIgnoresIt(t *testing.T) {
	g := NewWithT(t)
	p := shell(t.Context(), t.TempDir(), "trap '' TERM; echo deaf; sleep 600")
	g.Eventually(func() ([]byte, error) { return os.ReadFile(p.LogFile()) }, time.Minute).Should(ContainSubstring("deaf"))
	p.Terminate(10 * time.Millisecond)
	g.Eventually(p.Done(), time.Minute).Should(BeClosed())
	g.Expect(p.Status().Runs).To(BeEquivalentTo(1))
}
