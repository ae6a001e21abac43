// Package containerd configures containerd's registries, through the hosts.toml
// files in the folder that its config_path names.
package containerd

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/hubward/hubward/api/reasons"
	"github.com/hubward/hubward/node/host"
	"github.com/hubward/hubward/node/registry/engine"
	"github.com/hubward/hubward/node/registry/hostfiles"
	"github.com/hubward/hubward/node/task"
)

// Engine is containerd.
type Engine struct {
	Root host.Root

	// ManageConfig allows setting config_path, and restarting containerd for it.
	ManageConfig bool

	status engine.Job[status]

	// record is kept in memory too, so that a deleted file is written again.
	record processRecord
	store  *host.Record[processRecord]
}

type view struct {
	*Engine
	in      task.Input
	files   engine.Files
	process *host.Process
	rancher *rancher
	main    string
	config  config

	// dir is where hosts.toml files go, unless err says why there is no such place.
	dir string
	err error

	// roots are dir, and the folders that containerd searches after it.
	roots []string

	// edit sets config_path, if that is needed to make containerd read dir.
	edit hostfiles.Claim

	// loaded is the folder that the running process reads.
	loaded string

	// reads are the folders and files whose change would alter a route's files.
	reads []string
}

// Inspect implements engine.Engine.
func (e *Engine) Inspect(ctx context.Context, in task.Input, files engine.Files) engine.View {
	v := &view{Engine: e, in: in, files: files, rancher: findRancher(e.Root, in.Node), main: "/etc/containerd/config.toml"}
	if v.rancher != nil {
		v.main = v.rancher.config
		v.reads = append(v.reads, v.rancher.registries)
	}
	v.findProcess()
	v.err = v.findDir(ctx)
	if v.roots = v.config.hostsDirs(); len(v.roots) == 0 {
		v.roots = []string{v.dir}
	}
	return v
}

// findProcess picks the containerd that serves the kubelet from among those of
// Docker, k3s and the system.
func (v *view) findProcess() {
	for _, p := range v.Root.Processes("containerd") {
		name := p.FlagOr("", "config", "c")
		// k3s hides its containerd's arguments behind a title.
		isRancher := strings.HasSuffix(name, rancherConfig) || len(p.Args) == 1 && strings.TrimSpace(p.Args[0]) == "containerd" && v.rancher != nil
		if strings.Contains(name, "run/docker/") || isRancher != (v.rancher != nil) {
			continue
		}
		if v.process = &p; name != "" {
			v.main = path.Join("/", name)
		}
		return
	}
}

func (v *view) findDir(ctx context.Context) (err error) {
	if err := cmp.Or(v.loadRecord(), v.checkSnap()); err != nil {
		return err
	}
	if v.config, err = loadConfig(v.Root, v.in.Node, v.main, nil); err != nil {
		return err
	}
	if err := v.findLoaded(ctx); err != nil {
		return err
	}
	if v.dir = v.config.hostsDir(); v.dir == "" {
		var ok bool
		if v.edit, ok = v.fix(); !ok {
			return v.configPathError()
		}
		v.dir = v.config.wantedDir()
	}
	if v.stale() && !v.manages() {
		return v.restartNeeded("")
	}
	return nil
}

// checkSnap returns an error if the node's only containerd has a root folder of its own.
func (v *view) checkSnap() error {
	if v.process != nil {
		return nil
	}
	for _, snap := range v.Root.ConfinedSnaps("containerd") {
		if snap != "docker" {
			return task.Errorf(reasons.UnknownRuntime, "containerd runs from the confined snap %s, and does not read the node's files; configure it through that snap", snap)
		}
	}
	return nil
}

// configPathError says how to make containerd read hosts.toml. For k3s and RKE2 it names their template.
func (v *view) configPathError() error {
	k, err := v.rancher, v.config.configPathError(v.Root)
	switch {
	case v.isGKE():
		return task.Errorf(reasons.ManagedElsewhere, "GKE writes %s at every boot, and has set no config_path in it; use registryHosts or privateRegistryAccessConfig in the node pool's containerd configuration", v.main)
	case k == nil:
		return err
	case !v.Root.Exists(v.main):
		return task.Errorf(reasons.ConfigPathUnset, "%s does not exist; if %s has another data folder, name it as data-dir in /etc/rancher/%[2]s/config.yaml", v.main, k.program)
	}
	return fmt.Errorf("%w; %s writes that file at every start, so make the change in the .tmpl file beside it", err, k.program)
}

func (v *view) isGKE() bool { return strings.Contains(v.in.Node.KubeletVersion, "-gke.") }

// manages is false where another program writes config.toml.
func (v *view) manages() bool { return v.ManageConfig && v.rancher == nil && !v.isGKE() }

// stale reports whether a running containerd reads another folder than dir.
func (v *view) stale() bool { return v.process != nil && v.loaded != v.dir }

func (v *view) Reads() []string { return slices.Concat(v.config.reads, v.reads) }

func (v *view) Candidates() []string {
	return v.Root.Glob(path.Join(cmp.Or(v.dir, defaultDir), "*", "*"))
}
