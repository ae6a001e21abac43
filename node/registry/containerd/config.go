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
	Version int      `toml:"version"`
	Imports []string `toml:"imports"`
	GRPC    struct {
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
	Registry struct {
		ConfigPath *string             `toml:"config_path"`
		Mirrors    map[string]struct{} `toml:"mirrors"`
		Auths      map[string]struct{} `toml:"auths"`
		Configs    map[string]struct {
			TLS *struct{} `toml:"tls"`
		} `toml:"configs"`
	} `toml:"registry"`

	UseLocalImagePull      *bool `toml:"use_local_image_pull"`
	MaxConcurrentDownloads *int  `toml:"max_concurrent_downloads"`
	ImagePullWithSyncFs    *bool `toml:"image_pull_with_sync_fs"`

	// Version 2 keeps these two a table further down.
	snapshots
	Containerd snapshots `toml:"containerd"`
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
		var err error
		if text, ok := overrides[file.name]; ok {
			err = engine.DecodeTOML(file.name, text, &file)
		} else {
			err = engine.ReadTOML(root, file.name, &file)
		}
		if err != nil {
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
	return c, nil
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
		for _, name := range slices.Backward(c.pluginsRead(f, version)) {
			p := map[string]*plugin{pluginV1: f.Plugins.V1, pluginV2: f.Plugins.V2, pluginV3: f.Plugins.V3}[name]
			if p != nil {
				c.add(pluginTable{f.name, name}, p)
			}
		}
	}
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

func (c *config) add(at pluginTable, p *plugin) {
	if engine.Before(c.node, 2, 0) {
		// In 1.x, a file that mentions the plugin replaces all of its settings.
		c.configPath, c.source, c.inlineAt = "", at, ""
	}
	registry := p.Registry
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
	s, local := p.Containerd, (*bool)(nil)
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
