package containerd

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/node/host"
	"github.com/hubward/hubward/node/registry/engine"
	"github.com/hubward/hubward/node/task"
)

// The plugin that pulls images, as each version of the configuration names it.
const (
	pluginV1 = "cri"
	pluginV2 = "io.containerd.grpc.v1.cri"
	pluginV3 = "io.containerd.cri.v1.images"
)

// configFile is what matters here of config.toml, or of a file that it imports.
type configFile struct {
	name    string
	names   pluginNames
	Version int      `toml:"version"`
	Imports []string `toml:"imports"`

	// These are here so that a value of the wrong type is an error, as it is for containerd.
	Root     string `toml:"root"`
	State    string `toml:"state"`
	OOMScore int    `toml:"oom_score"`

	GRPC struct {
		Address string `toml:"address"`
	} `toml:"grpc"`
	Plugins struct {
		V1     *plugin `toml:"cri"`
		V2     *plugin `toml:"io.containerd.grpc.v1.cri"`
		V3     *plugin `toml:"io.containerd.cri.v1.images"`
		Server struct {
			Address string `toml:"address"`
		} `toml:"io.containerd.server.v1.grpc"`
	} `toml:"plugins"`
}

type plugin struct {
	Registry *registryTable `toml:"registry"`

	UseLocalImagePull      *bool `toml:"use_local_image_pull"`
	MaxConcurrentDownloads *int  `toml:"max_concurrent_downloads"`
	ImagePullWithSyncFs    *bool `toml:"image_pull_with_sync_fs"`

	// Version 2 keeps these two a table further down.
	snapshots
	Containerd struct {
		snapshots
		Runtimes *struct{} `toml:"runtimes"`
	} `toml:"containerd"`
}

type registryTable struct {
	ConfigPath *string             `toml:"config_path"`
	Mirrors    map[string]struct{} `toml:"mirrors"`
	Auths      map[string]struct{} `toml:"auths"`
	Configs    map[string]struct {
		TLS *struct{} `toml:"tls"`
	} `toml:"configs"`
}

func (f configFile) plugin(name string) *plugin {
	return map[string]*plugin{pluginV1: f.Plugins.V1, pluginV2: f.Plugins.V2, pluginV3: f.Plugins.V3}[name]
}

type snapshots struct {
	DisableSnapshotAnnotations *bool `toml:"disable_snapshot_annotations"`
	DiscardUnpackedLayers      *bool `toml:"discard_unpacked_layers"`
}

// pluginTable is a plugin's table in a file.
type pluginTable struct{ file, plugin string }

// config is what containerd makes of its files.
type config struct {
	node spokev1.NodeInfo

	// reads are the files, and the folders that imports are looked for in.
	reads   []string
	address string

	// configPath is set in the table source, or would have to be set there. explicit is true if it is set,
	// even to "", in a table that containerd does not migrate.
	configPath string
	explicit   bool
	source     pluginTable

	// ignoredPath is a config_path in the table ignored, which containerd does not read. unversioned is true
	// if that is for want of a version in its file.
	ignoredPath string
	ignored     pluginTable
	unversioned bool

	// inline is the first table that containerd does not allow together with config_path.
	inline   pluginTable
	inlineAt string

	// localPull has an item for each setting that keeps containerd 2.1 and
	// later from pulling through its transfer service.
	localPull map[string]bool
}

// loadConfig reads main and its imports as the node's version of containerd does. overrides replace the
// content of some files.
func loadConfig(root host.Root, node spokev1.NodeInfo, main string, overrides map[string][]byte) (config, error) {
	c := config{node: node, address: "/run/containerd/containerd.sock", localPull: map[string]bool{}}
	var files []configFile
	for queue := []string{main}; len(queue) > 0; queue = queue[1:] {
		file := configFile{name: queue[0]}
		if slices.ContainsFunc(files, func(f configFile) bool { return f.name == file.name }) {
			continue
		}
		c.reads = append(c.reads, file.name)
		text, err := engine.ReadFile(root, file.name)
		if override, ok := overrides[file.name]; ok {
			text = override
		}
		if err := cmp.Or(err, decode(node, file.name, text, &file), engine.DecodeTOML(file.name, text, &file.names)); err != nil {
			return c, err
		}
		files = append(files, file)
		for _, name := range file.Imports {
			found, err := c.expand(root, file.name, name)
			if err != nil {
				return c, err
			}
			queue = append(queue, found...)
		}
	}
	c.merge(files)
	return c, checkVersions(node, files)
}

func (c *config) expand(root host.Root, parent, name string) ([]string, error) {
	pattern := strings.Contains(name, "*")
	// containerd 1.6 matches a relative pattern in its working folder.
	if pattern && engine.Before(c.node, 1, 7) {
		name = path.Join("/", name)
	} else if !path.IsAbs(name) {
		name = path.Join(path.Dir(parent), name)
	}
	if pattern {
		c.reads = append(c.reads, path.Dir(name))
		return root.Glob(name), nil
	}
	if !root.Exists(name) {
		c.reads = append(c.reads, name)
		return nil, task.Errorf(reasons.RuntimeConfigInvalid, "%s imports %s, which does not exist; fix it by hand", parent, name)
	}
	return []string{path.Clean(name)}, nil
}

func (c *config) merge(files []configFile) {
	version := 1
	for _, f := range files {
		c.address = cmp.Or(f.Plugins.Server.Address, f.GRPC.Address, c.address)
		version = cmp.Or(f.Version, version)
	}
	if last := files[len(files)-1]; !engine.Before(c.node, 2, 0) && last.Version < 2 {
		// Before 2.3, containerd treats such a file, and so the whole config, as the latest version.
		version = 3
	}
	c.source = pluginTable{files[0].name, c.pluginsRead(files[0], version)[0]}
	for _, f := range files {
		// From 2.3, containerd migrates each file by itself.
		together := files
		if !engine.Before(c.node, 2, 3) {
			together = []configFile{f}
		}
		read := c.pluginsRead(f, version)
		for _, name := range []string{pluginV3, pluginV1, pluginV2} {
			p := f.plugin(name)
			if p == nil {
				continue
			}
			var effective plugin
			if slices.Contains(read, name) {
				effective = migrate(name, *p, together, read)
				c.add(pluginTable{f.name, name}, effective)
			}
			if effective.Registry == nil && p.Registry != nil && p.Registry.ConfigPath != nil {
				c.ignoredPath, c.ignored = *p.Registry.ConfigPath, pluginTable{f.name, name}
				c.unversioned = f.Version == 0 && len(files) == 1
			}
		}
	}
}

// migrate returns what is left of a plugin's table once containerd 2 has moved the older tables of some
// files into the newest. read are the names of the tables that count.
func migrate(name string, p plugin, files []configFile, read []string) plugin {
	var hasRegistry, hasRuntimes bool
	for _, f := range files {
		for _, older := range read {
			if old := f.plugin(older); old != nil && older != pluginV3 {
				hasRegistry, hasRuntimes = hasRegistry || old.Registry != nil, hasRuntimes || old.Containerd.Runtimes != nil
			}
		}
	}
	switch {
	case name == pluginV3 && hasRegistry:
		p.Registry = nil // The older table replaces this one whole.
	case name != pluginV3 && !hasRuntimes:
		p.Containerd.snapshots = snapshots{} // The migration returns before it comes to these.
	}
	return p
}

// pluginsRead returns the names under which containerd finds the plugin in a
// file, the strongest first. version is that of all files together.
func (c *config) pluginsRead(f configFile, version int) []string {
	if !engine.Before(c.node, 2, 3) {
		version = f.Version
	}
	switch {
	case engine.Before(c.node, 2, 0) && version < 2:
		return []string{pluginV1}
	case engine.Before(c.node, 2, 0):
		return []string{pluginV2}
	case version < 2:
		return []string{pluginV2, pluginV1, pluginV3}
	case version == 2:
		return []string{pluginV2, pluginV3}
	}
	return []string{pluginV3}
}

func (c *config) add(at pluginTable, p plugin) {
	if engine.Before(c.node, 2, 0) {
		// In 1.x, a file that mentions the plugin replaces all of its settings.
		c.configPath, c.source, c.inlineAt = "", at, ""
	}
	registry := cmp.Or(p.Registry, &registryTable{})
	if registry.ConfigPath != nil {
		c.configPath, c.explicit, c.source = *registry.ConfigPath, at.plugin == pluginV3, at
	}
	for _, server := range registry.Configs {
		if server.TLS != nil && engine.Before(c.node, 2, 0) {
			c.inline, c.inlineAt = at, "configs"
		}
	}
	if len(registry.Mirrors) > 0 {
		c.inline, c.inlineAt = at, "mirrors"
	}

	if len(registry.Configs)+len(registry.Auths) > 0 {
		c.localPull["configs"] = true
	}
	s, local := p.Containerd.snapshots, (*bool)(nil)
	if at.plugin == pluginV3 {
		s, local = p.snapshots, p.UseLocalImagePull
	}
	trackNonDefault(c.localPull, "use_local_image_pull", local, false)
	trackNonDefault(c.localPull, "max_concurrent_downloads", p.MaxConcurrentDownloads, 3)
	trackNonDefault(c.localPull, "image_pull_with_sync_fs", p.ImagePullWithSyncFs, false)
	trackNonDefault(c.localPull, "disable_snapshot_annotations", s.DisableSnapshotAnnotations, true)
	trackNonDefault(c.localPull, "discard_unpacked_layers", s.DiscardUnpackedLayers, false)
}

// trackNonDefault keeps key in set for as long as its value is not the default.
func trackNonDefault[T comparable](set map[string]bool, key string, value *T, defaultValue T) {
	if value != nil && *value == defaultValue {
		delete(set, key)
	} else if value != nil {
		set[key] = true
	}
}
