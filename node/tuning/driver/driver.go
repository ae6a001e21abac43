package driver

import (
	"bufio"
	"context"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/hubward/hubward/node/host"
)

//go:embed python/*.py
var driverSource embed.FS

const (
	// StateDir is where the driver keeps its record on the node, and backupDir the copy. python/state.py
	// writes both, under stateName.
	StateDir  = host.StateDir + "/tuned"
	backupDir = host.BackupDir + "/tuned"
	stateName = "state.pickle"

	// outputTimeout bounds the wait for the driver's first output, and for its exit once it is stopped.
	outputTimeout = 5 * time.Minute

	maxOutput = 4 << 20
)

// input is the one line that the driver reads. It then runs until its stdin is closed, and writes an
// output whenever something changes.
type input struct {
	Root string `json:"root"`

	// Mounts are folders of the node, resolved as the node would.
	Mounts map[string]string `json:"mounts"`
	State  string            `json:"state"`
	Backup string            `json:"backup"`

	// ExpectState says that an earlier driver has left changes on the node.
	ExpectState bool `json:"expectState,omitempty"`

	Function *Function `json:"function,omitempty"`
	Request  *Request  `json:"request,omitempty"`

	// Retry names the plugins to apply again although nothing has changed.
	Retry []string `json:"retry,omitempty"`
}

type output struct {
	Value     string            `json:"value"`
	Findings  []Finding         `json:"findings"`
	Repairs   []string          `json:"repairs"`
	Originals map[string]string `json:"originals"`

	// StateLost says that the driver found no record of those changes.
	StateLost bool `json:"stateLost"`
}

// nodePaths are what TuneD's plugins use of a node. It sees the rest of the
// agent's image.
var nodePaths = []string{
	"/proc", "/sys", "/dev", "/boot", "/lib/modules", "/run/udev", "/run/systemd", "/run/dbus",
	"/etc/default", "/etc/modprobe.d", "/etc/systemd", "/etc/machine-id",
}

// run starts a driver, and forwards its outputs until it ends or stop is closed. A stopped driver finishes
// its current work, and undoes nothing.
func (t *TuneD) run(ctx context.Context, in input, stop <-chan struct{}, receive func(output)) error {
	if err := errors.Join(t.Check(), t.locate(&in)); err != nil {
		return err
	}
	dir, err := t.unpack()
	if err != nil {
		return fmt.Errorf("unpacking TuneD's driver: %w", err)
	}
	defer func() { _ = os.RemoveAll(dir) }() // its mounts were in a namespace of its own

	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	deadline := time.AfterFunc(outputTimeout, func() { cancel(fmt.Errorf("it did not answer within %v", outputTimeout)) })
	defer deadline.Stop()

	var stderr lastLine
	cmd := exec.CommandContext(ctx, python, "-EsB", "main.py")
	cmd.Dir, cmd.Stderr, cmd.WaitDelay = dir, &stderr, time.Second
	cmd.Env = append(os.Environ(), "PATH=/usr/sbin:/usr/bin:/sbin:/bin", "LC_ALL=C.UTF-8", "TMPDIR=/tmp", "SYSTEMD_IGNORE_CHROOT=1")
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	stdin, stdinErr := cmd.StdinPipe()
	stdout, stdoutErr := cmd.StdoutPipe()
	if err := errors.Join(stdinErr, stdoutErr); err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("starting TuneD: %w", err)
	}

	go func() {
		_ = json.NewEncoder(stdin).Encode(in) // Wait reports a driver that is gone
		select {
		case <-stop:
			deadline.Reset(outputTimeout)
			_ = stdin.Close()
		case <-ctx.Done():
		}
	}()
	lines := bufio.NewScanner(stdout)
	lines.Buffer(nil, maxOutput)
	for lines.Scan() {
		var out output
		if err := json.Unmarshal(lines.Bytes(), &out); err != nil {
			cancel(err)
			break
		}
		deadline.Stop()
		receive(out)
	}
	if lines.Err() != nil {
		cancel(lines.Err())
	}
	switch err := cmd.Wait(); {
	case ctx.Err() != nil:
		return fmt.Errorf("TuneD was stopped: %w", context.Cause(ctx))
	case err != nil:
		return fmt.Errorf("TuneD ended (%w): %s", err, stderr.String())
	}
	return nil
}

// locate tells the driver where the agent finds the node's folders.
func (t *TuneD) locate(in *input) (err error) {
	in.Mounts = map[string]string{}
	for _, name := range nodePaths {
		if in.Mounts[name], err = t.root.Path(name); err != nil {
			return err
		}
	}
	if in.Root, err = t.root.Path("/"); err != nil {
		return err
	}
	if in.State, err = t.root.Path(StateDir); err != nil {
		return err
	}
	in.Backup, err = t.root.Path(backupDir)
	return err
}

func (t *TuneD) unpack() (string, error) {
	if err := os.MkdirAll(t.scratch, 0o700); err != nil {
		return "", err
	}
	dir, err := os.MkdirTemp(t.scratch, "")
	if err != nil {
		return "", err
	}
	source, _ := fs.Sub(driverSource, "python") // It fails only for an invalid name.
	return dir, os.CopyFS(dir, source)
}

// lastLine keeps the end of what is written to it, where Python puts the cause.
type lastLine struct{ tail []byte }

func (l *lastLine) Write(p []byte) (int, error) {
	l.tail = append(l.tail, p...)
	l.tail = l.tail[max(0, len(l.tail)-1024):]
	return len(p), nil
}

func (l *lastLine) String() string {
	text := strings.TrimSpace(string(l.tail))
	return text[strings.LastIndexByte(text, '\n')+1:]
}
