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
	"github.com/hubward/hubward/node/registry/route"
	"github.com/hubward/hubward/node/registry/verify"
	"github.com/hubward/hubward/node/task"
)

const noTokens = "containerd before 2.1 sends credentials only as a fixed header, so upgrade it, or use imagePullSecrets"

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
	process *host.Process
	rancher *rancher
	main    string
	config  config

	// dir is where hosts.toml files go, unless err says why there is no such place.
	dir string
	err error

	// edit sets config_path, if that is needed to make containerd read dir.
	edit hostfiles.Claim

	// loaded is the folder that the running process reads.
	loaded string

	// reads are the folders whose creation would move a route's files.
	reads []string
}

// Inspect implements engine.Engine.
func (e *Engine) Inspect(ctx context.Context, in task.Input) engine.View {
	v := &view{Engine: e, in: in, rancher: findRancher(e.Root, in.Node), main: "/etc/containerd/config.toml"}
	if v.rancher != nil {
		v.main = v.rancher.config
		v.reads = append(v.reads, v.rancher.registries)
	}
	v.findProcess()
	v.err = v.findDir(ctx)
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
	if err := v.loadRecord(); err != nil {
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

// configPathError says how to make containerd read hosts.toml. For k3s and RKE2 it names their template.
func (v *view) configPathError() error {
	k, err := v.rancher, v.config.configPathError(v.Root)
	switch {
	case k == nil:
		return err
	case !v.Root.Exists(v.main):
		return task.Errorf(reasons.ConfigPathUnset, "%s does not exist; if %s has another data folder, name it as data-dir in /etc/rancher/%[2]s/config.yaml", v.main, k.program)
	}
	return fmt.Errorf("%w; %s writes that file at every start, so make the change in the .tmpl file beside it", err, k.program)
}

func (v *view) manages() bool { return v.ManageConfig && v.rancher == nil }

// stale reports whether a running containerd reads another folder than dir.
func (v *view) stale() bool { return v.process != nil && v.loaded != v.dir }

func (v *view) Reads() []string { return slices.Concat(v.config.reads, v.reads) }

func (v *view) Candidates() []string {
	return v.Root.Glob(path.Join(cmp.Or(v.dir, defaultDir), "*", "*"))
}

func (v *view) Render(r route.Route) (engine.Rendering, error) {
	if r.IsAny() && r.Fallback && r.Upstream.Scheme == "http" {
		return engine.Rendering{}, task.Errorf(reasons.FieldUnsupported, "%s.plainHTTP: containerd cannot use plain HTTP for all registries", r.Upstream.Field)
	}
	dir := v.folder(r)
	if v.rancher != nil {
		if err := v.rancher.owns(v.Root, dir, r.Name); err != nil {
			return engine.Rendering{}, err
		}
	}
	if v.err != nil {
		return engine.Rendering{}, v.err
	}
	out := engine.Rendering{Claims: renderHosts(dir, r)}
	for _, name := range v.Root.List(dir) {
		if ext := path.Ext(name); r.Fallback && (ext == ".crt" && r.Upstream.CA == nil || ext == ".cert" && r.Upstream.Cert == nil) {
			out.Note = fmt.Sprintf("containerd does not use %s beside this hosts.toml; if the registry needs it, put it in the policy", name)
		}
	}
	for _, s := range r.Servers() {
		if s.Login != nil && r.Verify == nil && engine.Before(v.in.Node, 2, 1) {
			out.Note = fmt.Sprintf("this containerd cannot log in to %s if it wants bearer tokens; set verify to find out", s.Host)
		}
	}
	return out, nil
}

// folder returns the route's folder. containerd prefers host_port_ to host:port,
// so where both could exist, the former is the one to fill.
func (v *view) folder(r route.Route) string {
	if r.IsAny() {
		return path.Join(v.dir, "_default")
	}
	if colon := strings.LastIndex(r.Name, ":"); colon > 0 && v.dir != "" {
		preferred := path.Join(v.dir, r.Name[:colon]+"_"+r.Name[colon+1:]+"_")
		if v.reads = append(v.reads, preferred); v.Root.Exists(preferred) {
			return preferred
		}
	}
	return path.Join(v.dir, r.Name)
}

func (v *view) Probe(r route.Route, s route.Server, _ hostfiles.Preview) verify.Probe {
	probe := verify.Probe{Server: s, Proxy: verify.ProxyOf(v.process), FixedHeaders: true, Downgrade: leftToContainerd(r, s)}
	if r.IsAny() {
		probe.Namespace = route.DockerHub
	} else if s.Host != r.Upstream.Host {
		probe.Namespace = r.Name
	}
	if engine.Before(v.in.Node, 2, 1) {
		probe.AnonymousTokens = noTokens
	}
	return probe
}
