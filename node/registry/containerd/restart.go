package containerd

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/hubward/hubward/api/reasons"
	"github.com/hubward/hubward/node/host"
	"github.com/hubward/hubward/node/registry/engine"
	"github.com/hubward/hubward/node/registry/hostfiles"
	"github.com/hubward/hubward/node/task"
)

// restartTimeout is how long containerd has to come back before the edit of its
// configuration is taken back.
const restartTimeout = 2 * time.Minute

// fix returns the edit that sets config_path, if the agent may make it and it works on a copy.
func (v *view) fix() (hostfiles.Claim, bool) {
	if !v.manages() {
		return hostfiles.Claim{}, false
	}
	name := v.config.source.file
	text, _ := v.Root.ReadFile(name)
	s := v.config.splice(text)
	edited := slices.Concat(text[:s.Offset], []byte(s.New), text[s.Offset+len(s.Old):])
	after, err := loadConfig(v.Root, v.in.Node, v.main, map[string][]byte{name: edited})
	return hostfiles.Claim{Path: name, Splice: &s}, err == nil && after.hostsDir() == v.config.wantedDir()
}

// Activate has nothing to do for hosts.toml, which is read at every pull. It
// sets config_path where the agent may, and restarts containerd in its turn.
func (v *view) Activate(ctx context.Context, w engine.Written) engine.Activation {
	out := engine.Activation{EngineClaims: w.EngineClaims}
	if len(w.Claims) == 0 || !v.manages() {
		// The running process keeps its config_path, where it now finds nothing
		// of ours, so taking the edit back needs no restart.
		out.EngineClaims = nil
	}
	if v.record.Stopped != "" && !v.awaitReturn(ctx, &out) {
		return out
	}
	switch {
	case len(w.Claims) == 0 && len(v.in.Entries) == 0:
		out.Err = v.saveRecord(processRecord{})
	case !v.manages():
	case v.record.RestartFailed && (v.err != nil || v.stale() || v.config.hostsDir() == ""):
		// The node keeps its turn, so that no other has the same outage.
		out.EngineClaims, out.Err, out.WantsRestart = nil, v.restartFailed(), true
	case len(w.Claims) == 0 || v.err != nil:
	default:
		next := v.record
		next.RestartFailed = false
		if out.Err = v.saveRecord(next); out.Err == nil {
			v.setConfigPath(&out)
		}
	}
	return out
}

func (v *view) setConfigPath(out *engine.Activation) {
	var unsafeBecause string
	if v.stale() {
		unsafeBecause = whyRestartIsUnsafe(v.Root, v.process.Service())
		out.WantsRestart = unsafeBecause == ""
	}
	switch {
	case out.WantsRestart && !v.in.MayRestartRuntime:
		// The edit of the file also waits for the turn, so that a bad edit reaches only one node.
		out.Err = task.Errorf(reasons.AwaitingRestart, "containerd must restart to read %s, and waits for this node's turn; a node whose restart failed keeps the turn", v.dir)
	case v.config.hostsDir() == "":
		out.EngineClaims, out.After = []hostfiles.Claim{v.edit}, time.Second
		out.Err = task.Errorf(reasons.Restarting, "setting config_path in %s", v.edit.Path)
	case unsafeBecause != "":
		out.Err = v.restartNeeded(", since " + unsafeBecause)
	case out.WantsRestart:
		out.Err, out.After = v.stop(), time.Second
	}
}

// stop ends containerd, for systemd to start it again. Containers keep running
// under their shims.
func (v *view) stop() error {
	before := v.record
	next := before
	next.Stopped, next.StoppedAt = v.process.ID, time.Now()
	if err := v.saveRecord(next); err != nil {
		return err
	}
	if err := v.process.Signal(syscall.SIGTERM); err != nil {
		return cmp.Or(v.saveRecord(before), task.Errorf(reasons.RestartFailed, "signalling containerd: %w", err))
	}
	return errRestarting
}

var errRestarting = task.Errorf(reasons.Restarting, "containerd is restarting")

// awaitReturn reports whether a new containerd is serving. Until then the node keeps its turn to restart,
// so that no two nodes are without a runtime at once.
func (v *view) awaitReturn(ctx context.Context, out *engine.Activation) bool {
	next := v.record
	if v.process != nil && v.process.ID != next.Stopped {
		if s, _ := v.askStatus(ctx); s.serving {
			next.Stopped, next.StoppedAt = "", time.Time{}
			out.Err = v.saveRecord(next)
			return out.Err == nil
		}
	}
	out.Err, out.WantsRestart, out.After = errRestarting, true, time.Second
	if time.Since(next.StoppedAt) > restartTimeout {
		next.RestartFailed = true
		out.EngineClaims, out.Err = nil, cmp.Or(v.saveRecord(next), v.restartFailed())
	} else if v.process != nil && v.process.ID == next.Stopped {
		// The agent may have been killed after it saved the record and before it sent the signal.
		_ = v.process.Signal(syscall.SIGTERM)
	}
	return false
}

func (v *view) restartFailed() error {
	return task.Errorf(reasons.RestartFailed, "containerd did not come back within %s of a restart, so any edit of %s was taken back; read its log, then set config_path by hand and restart it, or leave this node out with nodeSelector; no other node restarts until then", restartTimeout, v.config.source.file)
}

func (v *view) restartNeeded(why string) error {
	program := "containerd"
	if v.rancher != nil {
		program = v.rancher.program
	}
	return task.Errorf(reasons.RestartNeeded, "%s changed after containerd started, so it may not read %s; restart %s by hand%s", v.config.source.file, v.dir, program, why)
}

// unitDirs are where systemd finds units, the strongest first.
var unitDirs = []string{"/etc/systemd/system", "/run/systemd/system", "/usr/local/lib/systemd/system", "/usr/lib/systemd/system", "/lib/systemd/system"}

// whyRestartIsUnsafe returns "" if systemd would restart the unit's process and keep its containers.
func whyRestartIsUnsafe(root host.Root, unit string) string {
	if unit == "" {
		return "systemd did not start it"
	}
	var main string
	var dropInDirs []string
	for _, dir := range unitDirs {
		if name := path.Join(dir, unit); main == "" && root.Exists(name) {
			main = name
		}
		dropInDirs = append(dropInDirs, path.Join(dir, unit+".d"))
	}
	if main == "" {
		return "there is no " + unit + " to start it again"
	}
	settings := map[string]string{}
	for _, name := range append([]string{main}, root.DropIns(dropInDirs)...) {
		text, _ := root.ReadFile(name)
		for line := range strings.Lines(string(text)) {
			key, value, _ := strings.Cut(line, "=")
			settings[strings.TrimSpace(key)] = strings.TrimSpace(value)
		}
	}
	if settings["Restart"] != "always" || settings["KillMode"] != "process" {
		return fmt.Sprintf("%s lacks Restart=always or KillMode=process", unit)
	}
	return ""
}
