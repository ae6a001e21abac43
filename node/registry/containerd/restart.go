package containerd

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/hubward/hubward/node/host"
	"github.com/hubward/hubward/node/registry/engine"
	"github.com/hubward/hubward/node/registry/fault"
	"github.com/hubward/hubward/node/registry/ledger"
)

// restartTimeout is how long containerd has to come back before the edit of its
// configuration is taken back.
const restartTimeout = 2 * time.Minute

// fix returns the edit that sets config_path, if the agent may make it and has
// proved on a copy that it works.
func (v *view) fix() (ledger.Claim, bool) {
	if !v.manages() {
		return ledger.Claim{}, false
	}
	name := v.config.home.file
	text, _ := v.Root.ReadFile(name)
	s := v.config.splice(text)
	edited := slices.Concat(text[:s.Offset], []byte(s.New), text[s.Offset+len(s.Old):])
	after, err := loadConfig(v.Root, v.in.Node, v.main, map[string][]byte{name: edited})
	return ledger.Claim{Path: name, Splice: &s}, err == nil && after.hostsDir() == v.config.wantedDir()
}

// Activate has nothing to do for hosts.toml, which is read at every pull. It
// sets config_path where the agent may, and restarts containerd in its turn.
func (v *view) Activate(ctx context.Context, w engine.Written) engine.Activation {
	out := engine.Activation{Own: w.Own}
	if len(w.Claims) == 0 || !v.manages() {
		// The running process keeps its config_path, where it now finds nothing
		// of ours, so taking the edit back needs no restart.
		out.Own = nil
	}
	if v.memory.Stopped != "" && !v.awaitReturn(ctx, &out) {
		return out
	}
	switch {
	case len(w.Claims) == 0 && len(v.in.Entries) == 0:
		out.Err = v.remember(memory{})
	case !v.manages():
	case v.memory.Broke && (v.err != nil || v.stale() || v.config.hostsDir() == ""):
		// The node keeps its turn, so that no other has the same outage.
		out.Own, out.Err, out.WantsRestart = nil, v.broke(), true
	case len(w.Claims) == 0 || v.err != nil:
	default:
		m := v.memory
		m.Broke = false
		if out.Err = v.remember(m); out.Err == nil {
			v.setConfigPath(&out)
		}
	}
	return out
}

func (v *view) setConfigPath(out *engine.Activation) {
	var obstacle string
	if v.stale() {
		obstacle = unsupervised(v.Root, v.process.Service())
		out.WantsRestart = obstacle == ""
	}
	switch {
	case out.WantsRestart && !v.in.MayRestartRuntime:
		// The file waits too, so that a bad edit reaches one node and no more.
		out.Err = fault.AwaitingRestart.Errorf("containerd must restart to read %s, and waits for this node's turn; a node whose restart failed keeps the turn", v.dir)
	case v.config.hostsDir() == "":
		out.Own, out.After = []ledger.Claim{v.edit}, time.Second
		out.Err = fault.Restarting.Errorf("setting config_path in %s", v.edit.Path)
	case obstacle != "":
		out.Err = v.restartNeeded(", since " + obstacle)
	case out.WantsRestart:
		out.Err, out.After = v.stop(), time.Second
	}
}

// stop ends containerd, for systemd to start it again. Containers keep running
// under their shims.
func (v *view) stop() error {
	before := v.memory
	m := before
	m.Stopped, m.StoppedAt = v.process.ID, time.Now()
	if err := v.remember(m); err != nil {
		return err
	}
	if err := v.process.Signal(syscall.SIGTERM); err != nil {
		return cmp.Or(v.remember(before), fault.RestartFailed.Errorf("signalling containerd: %w", err))
	}
	return errRestarting
}

var errRestarting = fault.Restarting.Errorf("containerd is restarting")

// awaitReturn reports whether a new containerd serves. Until then the node keeps
// its turn, so that no two nodes are ever without a runtime.
func (v *view) awaitReturn(ctx context.Context, out *engine.Activation) bool {
	m := v.memory
	if v.process != nil && v.process.ID != m.Stopped {
		if s, _ := v.askStatus(ctx); s.serving {
			m.Stopped, m.StoppedAt = "", time.Time{}
			out.Err = v.remember(m)
			return out.Err == nil
		}
	}
	out.Err, out.WantsRestart, out.After = errRestarting, true, time.Second
	if time.Since(m.StoppedAt) > restartTimeout {
		m.Broke = true
		out.Own, out.Err = nil, cmp.Or(v.remember(m), v.broke())
	} else if v.process != nil && v.process.ID == m.Stopped {
		// The agent may have been cut off between its note and the signal.
		_ = v.process.Signal(syscall.SIGTERM)
	}
	return false
}

func (v *view) broke() error {
	return fault.RestartFailed.Errorf("containerd did not come back within %s of a restart, so any edit of %s was taken back; read its log, then set config_path by hand and restart it, or leave this node out with nodeSelector; no other node restarts until then", restartTimeout, v.config.home.file)
}

func (v *view) restartNeeded(why string) error {
	program := "containerd"
	if v.rancher != nil {
		program = v.rancher.program
	}
	return fault.RestartNeeded.Errorf("%s changed after containerd started, so it may not read %s; restart %s by hand%s", v.config.home.file, v.dir, program, why)
}

// unitDirs are where systemd finds units, the strongest first.
var unitDirs = []string{"/etc/systemd/system", "/run/systemd/system", "/usr/local/lib/systemd/system", "/usr/lib/systemd/system", "/lib/systemd/system"}

// unsupervised says why ending the unit's process is not a safe restart, or is "".
func unsupervised(root host.Root, unit string) string {
	if unit == "" {
		return "systemd did not start it"
	}
	var main string
	dropIns := map[string]string{}
	for _, dir := range slices.Backward(unitDirs) {
		if name := path.Join(dir, unit); root.Exists(name) {
			main = name
		}
		for _, name := range root.Glob(path.Join(dir, unit+".d", "*.conf")) {
			dropIns[path.Base(name)] = name
		}
	}
	if main == "" {
		return "there is no " + unit + " to start it again"
	}
	names := []string{main}
	for _, base := range slices.Sorted(maps.Keys(dropIns)) {
		names = append(names, dropIns[base])
	}
	settings := map[string]string{}
	for _, name := range names {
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
