// Package crio configures CRI-O's registries, through the files of the
// containers/image library: registries.conf.d, certs.d and auth.json.
package crio

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"

	"github.com/hubward/hubward/api/reasons"
	"github.com/hubward/hubward/node/host"
	"github.com/hubward/hubward/node/registry/engine"
	"github.com/hubward/hubward/node/task"
)

const (
	// userDir holds root's own settings, which the library reads as well.
	userDir = "/root/.config/containers"

	// loginFile is where `podman login` writes. It is read before root's own
	// auth.json, and lost at a reboot.
	loginFile = "/run/containers/0/auth.json"
)

// Engine is CRI-O.
type Engine struct {
	Root   host.Root
	reload engine.Job[string]
}

type view struct {
	*Engine
	in      task.Input
	files   engine.Files
	process *host.Process

	// conf and dropIns are registries.conf and its folder of drop-ins.
	conf, dropIns string
	socket        string

	// authFiles are searched in order. authFile is the one that is written.
	authFiles []string
	authFile  string

	// confFiles are the administrator's registries.conf and drop-ins, and tables what they hold, in the order read.
	confFiles []string
	tables    []table

	// withoutAuthFiles is the file, if any, whose credential-helpers leave out the auth files.
	withoutAuthFiles string

	// mentioned caches the result of mentions.
	mentioned []string

	reads []string
	err   error
}

// Inspect implements engine.Engine.
func (e *Engine) Inspect(_ context.Context, in task.Input, files engine.Files) engine.View {
	v := &view{Engine: e, in: in, files: files}
	var process host.Process
	if running := e.Root.Processes("crio"); len(running) > 0 {
		process = running[0]
		v.process = &process
	}
	v.conf = process.FlagOr("/etc/containers/registries.conf", "registries-conf")
	v.dropIns = process.FlagOr("/etc/containers/registries.conf.d", "registries-conf-dir")
	v.readConfig(process)
	v.readRegistries()
	return v
}

func (v *view) Reads() []string { return v.reads }

func (v *view) Candidates() []string {
	var names []string
	for _, parent := range certParents {
		names = append(names, v.Root.Glob(parent+"/certs.d/*/*")...)
	}
	return append(names, v.Root.Glob(path.Join(v.dropIns, dropInPrefix+"*"))...)
}

func (v *view) readConfig(process host.Process) {
	var config struct {
		CRIO struct {
			API struct {
				Listen string `toml:"listen"`
			} `toml:"api"`
			Image struct {
				GlobalAuthFile string `toml:"global_auth_file"`
			} `toml:"image"`
		} `toml:"crio"`
	}
	config.CRIO.API.Listen = "/var/run/crio/crio.sock"
	dir := process.FlagOr("/etc/crio/crio.conf.d", "config-dir", "d")
	v.reads = append(v.reads, dir)
	for _, name := range append([]string{process.FlagOr("/etc/crio/crio.conf", "config", "c")}, v.regularFiles(dir)...) {
		v.read(name, engine.ReadTOML(v.Root, name, &config))
	}
	v.socket = process.FlagOr(config.CRIO.API.Listen, "listen")

	// global_auth_file is read only at start, so it is never set from here.
	if v.authFile = process.FlagOr(config.CRIO.Image.GlobalAuthFile, "global-auth-file"); v.authFile != "" {
		v.authFiles = []string{v.authFile}
	} else {
		v.authFile = userDir + "/auth.json"
		v.authFiles = []string{loginFile, v.authFile, "/root/.docker/config.json"}
	}
	v.reads = append(v.reads, v.authFiles...)
}

func (v *view) readRegistries() {
	// With a registries.conf of root's own, the system's files are not read.
	v.reads = append(v.reads, userDir+"/registries.conf")
	if v.Root.Exists(userDir + "/registries.conf") {
		v.conf, v.dropIns = userDir+"/registries.conf", userDir+"/registries.conf.d"
	}
	names := []string{v.conf}
	for _, dir := range slices.Compact([]string{v.dropIns, userDir + "/registries.conf.d"}) {
		v.reads = append(v.reads, dir)
		for _, name := range v.regularFiles(dir) {
			if path.Ext(name) == ".conf" && !strings.HasPrefix(path.Base(name), dropInPrefix) {
				names = append(names, name)
			}
		}
	}
	v.confFiles = names
	for _, name := range names {
		v.read(name, v.loadConf(name))
	}
}

func (v *view) loadConf(name string) error {
	var file confFile
	if err := engine.ReadTOML(v.Root, name, &file); err != nil {
		return err
	}
	tables, err := file.load(name != v.conf)
	if err != nil {
		return task.Errorf(reasons.RuntimeConfigInvalid, "CRI-O refuses %s: %w; fix it by hand", name, err)
	}
	for _, t := range tables {
		t.file = name
		v.tables = append(slices.DeleteFunc(v.tables, func(earlier table) bool { return earlier.Prefix == t.Prefix }), t)
	}
	if file.Helpers != nil {
		v.withoutAuthFiles = ""
	}
	if len(file.Helpers) > 0 && !slices.Contains(file.Helpers, "containers-auth.json") {
		v.withoutAuthFiles = name
	}
	return nil
}

func (v *view) regularFiles(dir string) []string {
	return slices.DeleteFunc(v.Root.List(dir), func(name string) bool {
		info, err := v.Root.Stat(name)
		return err != nil || !info.Mode().IsRegular()
	})
}

func (v *view) read(name string, err error) {
	v.reads = append(v.reads, name)
	v.err = cmp.Or(v.err, err)
}
